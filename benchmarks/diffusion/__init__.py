"""Diffusion sampling and steering."""

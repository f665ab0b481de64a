"""Encodings: genomes, and how they become phenotypes."""

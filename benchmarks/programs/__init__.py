"""Evolution through large models."""

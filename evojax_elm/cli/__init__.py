"""The `evojax-elm` command."""

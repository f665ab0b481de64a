"""The run directory: what it holds, how that is written safely, and how it is read."""

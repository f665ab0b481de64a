"""Tasks in plain Python, on a pool of processes."""

"""Evolution strategies beside evosax and pycma."""

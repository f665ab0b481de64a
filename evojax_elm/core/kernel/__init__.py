"""A loop over small arrays as one GPU kernel, traced from the code that XLA would otherwise run."""

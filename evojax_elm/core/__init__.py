"""What every family shares: pytrees, specs, evaluations and the protocols."""

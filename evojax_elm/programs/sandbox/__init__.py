"""The host's side of running untrusted programs."""

"""Many pairings, at sizes that no other row has."""

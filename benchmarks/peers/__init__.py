"""Other libraries behind the `Search` interface. Importing one fails if it is not installed."""

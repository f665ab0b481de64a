"""What runs inside the sandbox, as the package `guest`. It imports nothing else of the library."""

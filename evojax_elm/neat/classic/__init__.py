"""neat-python's configuration files, and the operators that give their settings their meaning."""

"""The command line, and what the bundle's configs call."""

"""The built-in algorithms. They use the interface that a user's own does."""

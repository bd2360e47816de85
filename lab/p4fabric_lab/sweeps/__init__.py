"""Many runs of one scenario: their grid, the cluster that may run them, and their comparison."""

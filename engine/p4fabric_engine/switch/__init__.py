"""A v1model switch: what its control plane sets, and the fixed functions around the program."""

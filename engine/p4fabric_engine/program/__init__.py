"""A v1model program as p4c describes it, and where its values lie in memory."""

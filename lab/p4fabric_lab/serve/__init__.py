"""`p4fabric serve`: the controller as a daemon, for switches that it did not start."""

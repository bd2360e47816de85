"""`p4fabric serve`: the controller as a daemon, for switches that it did not start.

This is its config, its election and its terms. It writes to `store`, and shows in `monitoring`.
"""

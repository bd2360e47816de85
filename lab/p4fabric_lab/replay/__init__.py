"""Replay (DETER): the logs of a run, its connections one by one, and its queues."""

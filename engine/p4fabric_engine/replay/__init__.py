"""Recording connections, and replaying them and the queues that they met (DETER)."""

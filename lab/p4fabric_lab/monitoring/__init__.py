"""What operators see of a daemon: its health, alerts, API, metrics, dashboard and logs.

It changes no switch. It knows the daemon only as `status.Daemon`, and its rows from the store.
"""

"""What operators see of a daemon: its store, alerts, API, metrics and dashboard."""

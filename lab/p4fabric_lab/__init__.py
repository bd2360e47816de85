"""Scenarios, targets, reports and the `p4fabric` command."""

"""Exact models of RCP and XCP: a P4 program, what p4c makes of it, and its app."""

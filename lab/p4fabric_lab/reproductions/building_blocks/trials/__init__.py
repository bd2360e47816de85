"""Tries the estimator and the log tables: a P4 program, what p4c makes of it, and its app."""

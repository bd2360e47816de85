"""Runs the studies of `reproductions`, and shows what they found."""

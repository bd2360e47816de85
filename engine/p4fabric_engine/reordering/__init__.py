"""Presto's receiver: host software that puts flowcells back in order before TCP sees them."""

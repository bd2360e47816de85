"""An exact model of CONGA: a P4 program, what p4c makes of it, and its app."""

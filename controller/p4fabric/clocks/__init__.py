"""Sundial's arithmetic, apart from any I/O."""

"""Typed records in native memory, and the compiled functions that work on them."""

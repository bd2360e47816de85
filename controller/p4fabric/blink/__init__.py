"""Blink (Holterbach et al., NSDI 2019), apart from any I/O."""

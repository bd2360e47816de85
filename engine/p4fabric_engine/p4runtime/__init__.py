"""The P4Runtime service of one switch, apart from any transport."""

"""What routes are made of: the ways to each leaf, and the links to keep off."""

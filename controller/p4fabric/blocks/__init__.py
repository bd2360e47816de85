"""The entries that the building blocks of p4src/lib are given. `name` is a block's instance."""

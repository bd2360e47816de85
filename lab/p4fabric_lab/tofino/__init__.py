"""Compiles the fabric for Tofino: its profiles, what they take of the chip, and bundles."""

"""What PTF tests of a P4Runtime switch need. It takes the `ptf` extra."""

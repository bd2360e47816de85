"""The P4Runtime controller of the fabric, and its algorithms as a library."""

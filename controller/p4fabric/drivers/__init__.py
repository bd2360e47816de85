"""Fixed functions for switches that lack them. Those of Tofino are in `tofino`."""

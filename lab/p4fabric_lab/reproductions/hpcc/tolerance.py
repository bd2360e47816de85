"""How near to a number of the paper's ours must be."""

TOLERANCE = {"HPCC": 0.1, "DCQCN": 0.2}

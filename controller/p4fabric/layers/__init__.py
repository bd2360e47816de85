"""Scapy layers for the fabric's own headers, in a module for each feature.

To import this package is to bind them all, so that `Ether(frame)` and `rdpcap` find them. A layer's
`volatile_fields` names those that hold a time or a queue's depth, which no two runs agree on.
"""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

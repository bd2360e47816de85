"""Connects to a Dask scheduler."""

import logging
import warnings
from typing import Any


def check_scheduler(address: str) -> None:
    """Raises `ValueError` unless Dask is installed and takes this for an address."""
    try:
        import distributed
    except ImportError:
        advice = "install it with: pip install 'p4fabric[cluster]'"
        raise ValueError(f"this needs Dask; {advice}") from None
    try:
        distributed.comm.addressing.get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise ValueError("write it like tcp://HOST:8786") from None


def connect_client(address: str, timeout_s: float = 10) -> Any:
    """A `distributed.Client`. Raises `OSError` if no scheduler answers."""
    import distributed

    # Failures reach the user as messages; Dask would log each again, with a traceback.
    for logger in ("distributed", "distributed.client"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Sending large graph")
    connect: Any = distributed.Client
    return connect(address, timeout=timeout_s, set_as_default=False)


def count_workers(client: Any) -> int | None:
    """None if the scheduler has been lost."""
    try:
        return len(client.nthreads()) if client.status == "running" else None
    except OSError:
        return None

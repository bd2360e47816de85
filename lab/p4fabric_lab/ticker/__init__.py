"""A packet generator for a switch that has none: a process of its own, on a port of its own.

It is told what to send over a Unix socket, and goes on sending when the teller has gone.
"""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

TICKER_PORT = 0  # as in p4src/v1model/arch.p4; the ports of a topology start at 1
MIN_PERIOD_NS = 1_000_000  # the event loop's resolution
ACCEPTED = b"ok"

_Frame = Annotated[bytes, Field(min_length=14, max_length=1514)]


class Stream(BaseModel):
    """A request, on one line. It replaces the stream of that name; the answer is one line too."""

    model_config = ConfigDict(extra="forbid", ser_json_bytes="hex", val_json_bytes="hex")

    name: str = Field(max_length=64)
    packets: list[_Frame] = Field(max_length=2048)
    period_ns: int = Field(ge=MIN_PERIOD_NS, le=3600 * 10**9)


def socket_address(text: str) -> str:
    """A path, or @NAME for Linux's abstract socket, which belongs to a network namespace."""
    return f"\0{text[1:]}" if text.startswith("@") else text

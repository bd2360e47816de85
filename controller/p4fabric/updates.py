"""Many updates as bytes. To make a message of each would take longer than to send them all."""

from collections.abc import Sequence
from functools import cache
from typing import overload

from finsy.proto import p4r


class Batch(Sequence[p4r.Update]):
    def __init__(self, encoded: Sequence[bytes]) -> None:
        self.encoded = encoded

    def __len__(self) -> int:
        return len(self.encoded)

    @overload
    def __getitem__(self, index: int) -> p4r.Update: ...

    @overload
    def __getitem__(self, index: slice) -> "Batch": ...

    def __getitem__(self, index: int | slice) -> "p4r.Update | Batch":
        if isinstance(index, slice):
            return Batch(self.encoded[index])
        return p4r.Update.FromString(self.encoded[index])


@cache
def _field_start(length: int) -> bytes:
    """The tag of `WriteRequest.updates`, and a length as a varint."""
    start = bytearray([p4r.WriteRequest.UPDATES_FIELD_NUMBER << 3 | 2])
    while length > 0x7F:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*start, length])


def write_request(
    device_id: int, election_id: p4r.Uint128, updates: Sequence[p4r.Update]
) -> p4r.WriteRequest:
    request = p4r.WriteRequest(device_id=device_id, election_id=election_id)
    if isinstance(updates, Batch):
        fields = [_field_start(len(update)) + update for update in updates.encoded]
        request.MergeFromString(b"".join(fields))
    else:
        request.updates.extend(updates)
    return request

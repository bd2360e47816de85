"""The `@controller_header`s that carry the metadata of packets to and from the client."""

from collections.abc import Sequence

from finsy.proto import p4i, p4r

from p4fabric_engine.p4runtime.bytestrings import decode, encode
from p4fabric_engine.p4runtime.errors import invalid
from p4fabric_engine.program.model import ProgramError, byte_count
from p4fabric_engine.switch.switch import MAX_PACKET_BYTES


class ControllerHeader:
    """Empty, if the program has none of this name."""

    def __init__(self, name: str, headers: Sequence[p4i.ControllerPacketMetadata]) -> None:
        fields = [f for header in headers if header.preamble.name == name for f in header.metadata]
        self._size = byte_count(sum(field.bitwidth for field in fields))
        if self._size > MAX_PACKET_BYTES or any(field.bitwidth <= 0 for field in fields):
            raise ProgramError(f"the widths of the fields of {name} do not make a header")
        self._fields: dict[int, tuple[str, int, int]] = {}
        shift = 8 * self._size
        for field in fields:
            shift -= field.bitwidth
            self._fields[field.id] = f"{name}'s {field.name}", field.bitwidth, shift

    def unwrap(self, frame: bytes) -> p4r.StreamMessageResponse | None:
        """A packet-in, unless the frame is too short to have the header."""
        if len(frame) < self._size:
            return None
        response = p4r.StreamMessageResponse(packet=p4r.PacketIn(payload=frame[self._size :]))
        header = int.from_bytes(frame[: self._size])
        for field_id, (_, width, shift) in self._fields.items():
            value = encode((header >> shift) % (1 << width))
            response.packet.metadata.add(metadata_id=field_id, value=value)
        return response

    def wrap(self, packet: p4r.PacketOut) -> bytes:
        """As on BMv2, a field that is left out is 0: clients commonly leave out padding."""
        header, seen = 0, set()
        for metadata in packet.metadata:
            if metadata.metadata_id not in self._fields:
                raise invalid(f"packet_out has no metadata with the id {metadata.metadata_id}")
            name, width, shift = self._fields[metadata.metadata_id]
            if metadata.metadata_id in seen:
                raise invalid(f"{name} is given twice")
            seen.add(metadata.metadata_id)
            header |= decode(metadata.value, width, name) << shift
        frame = header.to_bytes(self._size) + packet.payload
        if len(frame) > MAX_PACKET_BYTES:
            raise invalid(f"a packet has at most {MAX_PACKET_BYTES} bytes, not {len(frame)}")
        return frame

"""The two forms of device config that BMv2 takes."""

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

_DEVICE_DATA = 3  # the field's number


def bmv2_json(device_config: bytes) -> bytes:
    """It is bare, or inside PI's older `p4.tmp.P4DeviceConfig`, as the P4 tutorials send it."""
    try:
        fields = UnknownFieldSet(Empty.FromString(device_config))
    except DecodeError:
        return device_config
    for index in range(len(fields)):
        if fields[index].field_number == _DEVICE_DATA and isinstance(fields[index].data, bytes):
            return bytes(fields[index].data)
    return device_config

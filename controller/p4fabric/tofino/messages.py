"""The few protobuf messages of Tofino's servers that the driver uses, and only those fields.

Their definitions are in no package, so they are declared here by number.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "uint32": _Field.TYPE_UINT32,
    "bool": _Field.TYPE_BOOL,
    "string": _Field.TYPE_STRING,
    "bytes": _Field.TYPE_BYTES,
}

# Each field's number and type. A type in a list is repeated.
_LAYOUTS: Mapping[str, Mapping[str, tuple[int, str | list[str]]]] = {
    # open-p4studio's bfruntime.proto
    "TargetDevice": {
        "device_id": (1, "uint32"),
        "pipe_id": (2, "uint32"),
        "direction": (3, "uint32"),
        "prsr_id": (4, "uint32"),
    },
    "WriteRequest": {
        "target": (1, "TargetDevice"),
        "client_id": (2, "uint32"),
        "updates": (3, ["Update"]),
        "p4_name": (5, "string"),
    },
    "ReadRequest": {
        "target": (1, "TargetDevice"),
        "client_id": (2, "uint32"),
        "entities": (3, ["Entity"]),
        "p4_name": (4, "string"),
    },
    "ReadResponse": {"entities": (1, ["Entity"])},
    "Update": {"type": (1, "uint32"), "entity": (2, "Entity")},
    "Entity": {
        "table_entry": (1, "TableEntry"),
        "table_operation": (4, "TableOperation"),
        "object_id": (5, "ObjectId"),
    },
    "TableEntry": {
        "table_id": (1, "uint32"),
        "key": (2, "TableKey"),
        "data": (3, "TableData"),
        "is_default_entry": (4, "bool"),
    },
    "TableOperation": {"table_id": (1, "uint32"), "table_operations_type": (2, "string")},
    "TableKey": {"fields": (1, ["KeyField"])},
    "KeyField": {"field_id": (1, "uint32"), "exact": (2, "Exact")},
    "Exact": {"value": (1, "bytes")},
    "TableData": {"action_id": (1, "uint32"), "fields": (2, ["DataField"])},
    "DataField": {
        "field_id": (1, "uint32"),
        "stream": (2, "bytes"),
        "str_val": (4, "string"),
        "int_arr_val": (5, "IntArray"),
        "bool_val": (8, "bool"),
    },
    "IntArray": {"val": (1, ["uint32"])},
    "ObjectId": {"table_object": (1, "TableObject"), "id": (3, "uint32")},
    "TableObject": {
        "table_name": (1, "string"),
        "action_name": (2, "ActionName"),
        "key_field_name": (3, "KeyFieldName"),
        "data_field_name": (4, "DataFieldName"),
    },
    "ActionName": {"action": (1, "string")},
    "KeyFieldName": {"field": (1, "string")},
    "DataFieldName": {"action": (1, "string"), "field": (2, "string")},
    # PI's p4config.proto
    "P4DeviceConfig": {"device_data": (3, "bytes")},
    # Stratum's bf.proto
    "BfPipelineConfig": {
        "p4_name": (1, "string"),
        "bfruntime_info": (2, "bytes"),
        "profiles": (3, ["Profile"]),
    },
    "Profile": {
        "profile_name": (1, "string"),
        "context": (2, "bytes"),
        "binary": (3, "bytes"),
        "pipe_scope": (4, ["uint32"]),
    },
}


def _classes() -> dict[str, Any]:
    # In proto2, a field that was set is sent even if it is false, as a `oneof` needs.
    file = descriptor_pb2.FileDescriptorProto(name="tofino.proto", syntax="proto2")
    for name, fields in _LAYOUTS.items():
        message = file.message_type.add(name=name)
        for field_name, (number, layout) in fields.items():
            kind = layout if isinstance(layout, str) else layout[0]
            message.field.add(
                name=field_name,
                number=number,
                label=_Field.LABEL_OPTIONAL if kind == layout else _Field.LABEL_REPEATED,
                type=_SCALARS.get(kind, _Field.TYPE_MESSAGE),
                type_name=None if kind in _SCALARS else f".{kind}",
            )
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = _classes()

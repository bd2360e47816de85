import pytest
from finsy.proto import p4d, p4t
from google.protobuf import text_format

from p4fabric_engine.p4runtime.data_types import data_type
from p4fabric_engine.program.model import parse_program
from support.p4runtime import CONFIG, refusal

TYPES = text_format.Parse(
    """
    enums { key: "colour" value { members { name: "RED" } members { name: "BLUE" } } }
    serializable_enums { key: "kind" value { underlying_type { bitwidth: 8 } } }
    new_types { key: "port" value { original_type { bitstring { bit { bitwidth: 9 } } } } }
    headers { key: "tag" value { members { type_spec { bit { bitwidth: 8 } } }
                                 members { type_spec { int { bitwidth: 8 } } } } }
    """,
    p4t.P4TypeInfo(),
)
SCALARS = [
    ({"bool": {}}, 1, {"bool": True}),
    ({"enum": {"name": "colour"}}, 1, {"enum": "BLUE"}),
    ({"serializable_enum": {"name": "kind"}}, 7, {"enum_value": b"\7"}),
    ({"new_type": {"name": "port"}}, 256, {"bitstring": b"\1\0"}),
    ({"error": {}}, 1, {"error": "PacketTooShort"}),
]


def resolved(spec):
    return data_type(p4t.P4DataTypeSpec(**spec), TYPES, parse_program(CONFIG.p4_device_config))


def encoded(spec, *values):
    data = p4d.P4Data()
    resolved(spec).encode(iter(values), data)
    return data


@pytest.mark.parametrize(("spec", "value", "data"), SCALARS)
def test_each_scalar_has_its_own_member_of_p4data(spec, value, data):
    assert encoded(spec, value) == p4d.P4Data(**data)


def test_a_value_is_taken_only_from_the_member_of_its_type():
    decode = resolved({"serializable_enum": {"name": "kind"}}).decode
    assert decode(p4d.P4Data(enum_value=b"\7"), "x") == 7
    assert refusal(decode, p4d.P4Data(bitstring=b"\7"), "x") == "INVALID_ARGUMENT"


def test_nested_types_take_their_values_in_order():
    spec = {"tuple": {"members": [{"header": {"name": "tag"}}, {"bool": {}}]}}
    header = {"is_valid": True, "bitstrings": [b"\xff", b"\xfe"]}
    expected = p4d.P4Data(tuple={"members": [{"header": header}, {"bool": False}]})
    assert encoded(spec, 255, 254, 0) == expected


def test_a_varbit_has_no_form():
    assert resolved({"bitstring": {"varbit": {"max_bitwidth": 8}}}) is None

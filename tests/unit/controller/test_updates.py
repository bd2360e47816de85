import pytest
from finsy.proto import p4r

from p4fabric.updates import Batch, write_request


@pytest.mark.parametrize("size", [0, 119, 120, 121, 122, 20_000])
def test_a_batch_is_the_request_that_protobuf_makes_at_any_length(size):
    entry = p4r.TableEntry(metadata=bytes(size))
    updates = [p4r.Update(type=kind, entity={"table_entry": entry}) for kind in (1, 2, 3)]
    batch, election_id = Batch([each.SerializeToString() for each in updates]), p4r.Uint128(low=2)
    expected = p4r.WriteRequest(device_id=1, election_id=election_id, updates=updates[1:])
    assert write_request(1, election_id, batch[1:]) == expected
    assert list(batch) == updates

"""A switch that comes back without its program, in a run."""

import pytest

from p4fabric_lab.errors import BadInputError
from support.radar_runs import PACKET, rows, simulate, udp

MS = 1_000_000
EVERYTHING = {"loss_radar": {"epoch": "2ms"}, "flow_radar": {"epoch": "2ms"}, "int": {}}


def restart(switch, at, until):
    return {"switch_down": {"switch": switch, "at": at, "until": until, "restart": True}}


@pytest.mark.parametrize("switch", ["spine1", "leaf2"])
def test_it_forwards_again_and_its_telemetry_is_right_or_marked(switch):
    gray = {"random_drop": {"link": ["leaf1", "spine1"], "rate": 0.02}}
    tables = simulate(
        duration="40ms",
        features=EVERYTHING,
        traffic=[udp("h1", "h3", "200Mbps") for _ in range(12)],
        faults=[restart(switch, "5ms", "10ms"), gray],
    )
    truth, found = tables["true_losses"].to_pylist(), tables["losses"].to_pylist()
    assert {row["cause"] for row in truth if row["time_ns"] > 15 * MS} == {"random"}
    # No loss is invented or reported twice, and once it is back none is missed.
    assert not rows(tables["losses"], *PACKET) - rows(tables["true_losses"], *PACKET)
    late = [[row for row in each if row["time_ns"] > 25 * MS] for each in (truth, found)]
    assert len(late[0]) == pytest.approx(len(late[1]), abs=1)
    assert len(late[0]) > 10
    gaps = {row["table_name"] for row in tables["gaps"].to_pylist() if row["reason"] == "restart"}
    assert gaps >= {"losses", "flow_counts", "int_paths", "drops"}
    for name in ("flow_counts", "int_hops"):
        times = "start_ns" if name == "flow_counts" else "time_ns"
        assert any(r["switch"] == switch and r[times] > 20 * MS for r in tables[name].to_pylist())


def test_a_restart_is_refused_where_it_would_undo_another_fault():
    faults = [restart("spine1", "1ms", "2ms"), {"blackhole": {"switch": "spine1", "dst": "h3"}}]
    with pytest.raises(BadInputError, match="restart of spine1 would undo"):
        simulate(duration="3ms", faults=faults)

"""An emulated switch that comes back without its program."""

from support.emulation import emulate, on_both_targets


@on_both_targets
def test_it_is_programmed_again(target):
    restart = {"switch": "s1", "at": "100ms", "until": "200ms", "restart": True}
    tables = emulate(
        target,
        topology={"star": {"hosts": 2, "rate": "10Mbps", "delay": "1ms"}},
        transport="reno",
        traffic=[{"flow": {"src": "h1", "dst": "h2", "size": "20KB", "start": "300ms"}}],
        faults=[{"switch_down": restart}],
    ).tables
    assert tables["flows"]["delivered_bytes"].to_pylist() == [20_000]
    assert "restart" in tables["gaps"]["reason"].to_pylist()

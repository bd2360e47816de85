"""The paper's cluster, and the ways of running it that it compares."""

from collections.abc import Mapping

from p4fabric_lab.reproductions import ScenarioKeys

CLUSTER = {"topology": "graphs/afq-288.yaml", "buffer": "18MB"}  # a leaf's 36 ports of 512 KB
# The hosts' load at which the spine links are full: they have half of the hosts' capacity, and
# 256 of a host's 287 peers are on other leaves.
FULL_SPINES = 0.5 * 287 / 256

_TCP = {"timeout": "200us", "handshake": False}
DCTCP = {"kind": "dctcp", "framing": "tcp", **_TCP}  # which marks from 20 packets at 10 Gb/s
RENO = {"kind": "reno", **_TCP}
_PACKET_PAIR = {"kind": "packet_pair", **_TCP}
ROUNDS = {"quantum": "1514B", "queues": 32, "mark_rounds": 8}
_EIGHT_ROUNDS = [{"rate": rate, "kmin": f"{8 * 1514}B"} for rate in ("10Gbps", "40Gbps")]


def afq(**settings: object) -> ScenarioKeys:
    return {"transport": _PACKET_PAIR, "features": {"scheduler": {**ROUNDS, **settings}}}


IDEAL, SFQ = "ideal FQ (model)", "SFQ (model)"
SCHEMES: Mapping[str, ScenarioKeys] = {
    "TCP": {"transport": RENO},
    "DCTCP": {"transport": DCTCP},
    SFQ: {"transport": RENO, "queue_model": "sfq"},
    "AFQ": {**afq(), "record": ["ranks"]},
    IDEAL: {"transport": {**_PACKET_PAIR, "ecn": _EIGHT_ROUNDS}, "queue_model": "ideal_fq"},
}

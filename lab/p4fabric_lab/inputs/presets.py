"""Named combinations of a transport and features. What a scenario sets itself comes first."""

from collections.abc import Mapping

PRESETS: Mapping[str, Mapping[str, object]] = {
    # The best of `p4fabric reproduce presets`.
    "low_latency": {
        "transport": {"kind": "powertcp", "ack_priority": True, "size_hint": "age"},
        "features": {"scheduler": {"kind": "shortest_first"}},
    },
}


def with_preset(preset: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
    """Mappings merge key by key, unless the scenario names another `kind`."""
    merged = dict(given)
    for key, usual in preset.items():
        own = given.get(key)
        if isinstance(usual, Mapping) and isinstance(own, str) and own == usual.get("kind"):
            own = None
        if own is None:
            merged[key] = usual
        elif isinstance(usual, Mapping) and isinstance(own, Mapping):
            is_same_kind = own.get("kind", usual.get("kind")) == usual.get("kind")
            merged[key] = with_preset(usual, own) if is_same_kind else own
    return merged

import pytest

from p4fabric_lab.errors import BadInputError


def test_a_preset_sets_the_transport_and_keeps_other_features(load):
    experiment = load(
        "preset=low_latency", "features={loss_radar: {}}", "transport=powertcp"
    ).experiment
    assert (experiment.transport.ack_priority, experiment.transport.size_hint) == (
        True,
        "age",
    )
    assert experiment.features.scheduler.kind == "shortest_first"
    assert experiment.features.loss_radar is not None


def test_what_the_scenario_sets_comes_before_the_preset(load):
    transport = load("preset=low_latency", "transport={size_hint: remaining}").experiment.transport
    assert (transport.ack_priority, transport.size_hint) == (True, "remaining")


def test_another_kind_of_transport_takes_none_of_the_presets_settings(load):
    assert not load("preset=low_latency", "transport=dctcp").experiment.transport.ack_priority


def test_an_unknown_preset_is_refused_with_the_known_ones(load):
    with pytest.raises(BadInputError, match=r"preset.*low_latency"):
        load("preset=fast")

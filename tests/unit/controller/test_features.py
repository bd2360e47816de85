"""A new feature is one line in `Features`, and gets on with the others by what it declares."""

import pytest
from pydantic import ValidationError

from p4fabric.app import App
from p4fabric.features import Features, fabric_apps
from p4fabric.features.feature import Feature
from p4fabric.features.guarantees import AGREED_CLOCKS, NAMED_LOSSES
from unit.controller.fakes import leaf_spine


class Newcomer(App):
    pass


class NewSettings(Feature):
    provides = (NAMED_LOSSES,)
    requires = (AGREED_CLOCKS,)

    def apps(self, topology, workload):
        return [Newcomer()]


class MoreFeatures(Features):
    new: NewSettings | None = None


def test_what_it_requires_is_turned_on_and_others_use_what_is_provided():
    features = MoreFeatures(new={}, flow_radar={}, int={})
    assert [*features.on] == ["flow_radar", "sundial", "int", "new"]
    assert features.flow_radar.loss_findings is False
    assert features.int.instructions[-1] == "ingress_time"
    assert isinstance(fabric_apps(leaf_spine(2, 2), features)[-1], Newcomer)


def test_what_the_user_gave_stands():
    features = MoreFeatures(new={}, flow_radar={"loss_findings": True})
    assert features.flow_radar.loss_findings is True
    with pytest.raises(ValidationError, match=r"new needs .* clocks to agree, so sundial cannot"):
        MoreFeatures(new={}, sundial=None)

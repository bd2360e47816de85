from p4fabric.apps.ecn import ecn_entries
from p4fabric.ecn import DCQCN_PROFILE, DCTCP_PROFILE, EcnProfile, profile_at
from unit.controller.fakes import ASIC, BMV2, GBPS


def depths(rates, profile, capabilities):
    return [dict(each.params)["depth"] for each in ecn_entries(rates, [profile], capabilities)]


def test_the_threshold_follows_the_rate_in_the_target_s_unit():
    assert depths({1: 10 * GBPS, 2: 100 * GBPS}, DCTCP_PROFILE, ASIC) == [375, 3750]
    assert depths({1: 10**7}, DCTCP_PROFILE, BMV2) == [20]


def test_a_ramp_s_steps_are_spread_evenly_between_kmin_and_kmax():
    *steps, kmax = depths({1: 100 * GBPS}, DCQCN_PROFILE, ASIC)
    assert kmax == 1_600_000 // 80
    assert [round((80 * step - 400_000) / 1_200_000 * 64) for step in steps] == [*range(1, 64, 2)]


def test_a_rate_that_is_not_listed_scales_from_the_nearest():
    profiles = [DCQCN_PROFILE, EcnProfile(100 * GBPS, 10**5, 10**6, 0.5)]
    assert profile_at(400 * GBPS, profiles) == (400 * GBPS, 4 * 10**5, 4 * 10**6, 0.5)

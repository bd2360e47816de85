"""Linux's own TCP through Presto."""

import pytest

from p4fabric_lab.reproductions.presto.linux import copy_file
from p4fabric_lab.targets.emulation.requirements import SHELL_PACKAGES, missing_packages, obstacle


@pytest.mark.parametrize("target", ["live", "bmv2"])
def test_a_file_arrives_intact_and_in_order_over_paths_of_unlike_delays(target):
    if reason := obstacle(target) or missing_packages(SHELL_PACKAGES):
        pytest.skip(f"the {target} target {reason}")
    trial = copy_file(target, 1_000_000)
    assert (trial.file_is_intact, trial.checksum_errors) == (True, 0)
    # A hold-up can outlast the time-out, or cause a retransmission, which lets one flowcell by.
    assert trial.health.overloaded or trial.out_of_order_packets <= 65_536 // 1500

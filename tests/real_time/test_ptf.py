import pytest

from support.ptf import require, run_ptf

FAILING = """
from ptf.base_tests import BaseTest

class Fails(BaseTest):
    def runTest(self):
        self.fail("on purpose")
"""


@pytest.mark.parametrize("switch", ["engine", "bmv2"])
def test_the_ptf_suite_passes(switch):
    require(switch)
    result = run_ptf(switch, "ptf")
    assert result.returncode == 0, result.stdout
    assert "routing.TheLongestPrefixWins ... ok" in result.stdout


def test_a_failing_ptf_test_fails_the_run(tmp_path):
    require("engine")
    (tmp_path / "failing.py").write_text(FAILING)
    result = run_ptf("engine", tmp_path)
    assert (result.returncode, "on purpose" in result.stdout) == (1, True)

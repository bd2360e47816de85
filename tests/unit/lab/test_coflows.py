import numpy as np
import pytest


def test_pareto_sizes_have_its_tail_and_offer_the_load_even_when_cut_off(load):
    sizes = "{pareto: {shape: 1.5, mean: 30KB, max: 200KB}}"
    flows = load(f"traffic=[poisson: {{sizes: {sizes}, load: 0.3}}]", "duration=1s").flows
    # The least size is 10 KB, and P(size > x) = (10 KB / x) ** 1.5.
    assert (flows.size_bytes.min(), flows.size_bytes.max()) == (10_000, 200_000)
    assert np.mean(flows.size_bytes > 40_000) == pytest.approx(1 / 8, rel=0.05)
    assert flows.size_bytes.sum() * 8 == pytest.approx(0.3 * 4 * 10e9, rel=0.02)


def test_a_pareto_law_without_a_mean_is_refused(refusal):
    message = refusal("traffic=[poisson: {sizes: {pareto: {shape: 1}}, load: 0.3}]")
    assert "pareto.shape" in message
    assert "greater than 1" in message


def test_a_coflows_flows_start_together_and_share_the_deadline_of_the_longest(load):
    item = "coflows: {sizes: c.txt, load: 0.1, width: 4}"
    flows = load(f"traffic=[{item}, {item}]", "duration=0.2s", files={"c.txt": "100000 1"}).flows
    assert len(flows.group_kinds) == pytest.approx(2 * 0.1 * 40e9 * 0.2 / 8 / 100_000, rel=0.1)
    assert len(flows) / len(flows.group_kinds) == pytest.approx(4, rel=0.1)
    for group in range(0, len(flows.group_kinds), 50):
        its = flows.group == group
        assert len(set(flows.start_ns[its])) == 1
        assert flows.size_bytes[its].sum() == pytest.approx(100_000, abs=int(its.sum()))
        assert flows.deadline_ns[its] == pytest.approx(flows.size_bytes[its].max() * 0.8, abs=1)

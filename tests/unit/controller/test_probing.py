"""NetBouncer's and SIMON's algorithms, on arrays."""

import numpy as np
import pytest
from scipy import optimize, sparse

from p4fabric.probing.bounce_faults import find_faults
from p4fabric.probing.bounce_plan import plan_bounces
from p4fabric.probing.lasso import indistinct_queues, lasso, mean_waits
from p4fabric.probing.link_success import link_success
from p4fabric.probing.mesh import draw_mesh
from p4fabric_lab.inputs.scenario import scenario_from

LINK = {"rate": "10Gbps", "delay": "1us"}


def topology_of(keys):
    return scenario_from({"topology": keys, "duration": "1ms"}, "test").experiment.topology


def graph(*links):
    names = sorted({name for link in links for name in link.split()})
    return topology_of(
        {
            "hosts": [name for name in names if name[0] == "h"],
            "switches": [name for name in names if name[0] == "s"],
            "links": [{"ends": link.split(), **LINK} for link in links],
        }
    )


FAT_TREE = topology_of({"fat_tree": {"k": 4, **LINK}})
PLAN = plan_bounces(FAT_TREE)


def path_success(losses):
    success = np.ones(len(PLAN.hosts))
    for link, loss in losses.items():
        success[PLAN.paths_over(link)] *= 1 - loss
    return success


def sampled(losses, seed, probes=500):
    sent = np.full(len(PLAN.hosts), probes)
    return find_faults(PLAN, sent, np.random.default_rng(seed).binomial(sent, path_success(losses)))


def test_a_fat_trees_plan_joins_each_host_to_each_core():
    assert len(PLAN.hosts) == 16 * 4
    assert PLAN.paths.sum(axis=0).tolist() == [4] * 48
    for host, top, row in zip(PLAN.hosts, PLAN.tops, PLAN.paths.toarray(), strict=True):
        ends = [
            n for i in np.flatnonzero(row) for n in (FAT_TREE.links[i].node, FAT_TREE.links[i].peer)
        ]
        assert {name for name in ends if ends.count(name) == 1} == {
            FAT_TREE.hosts[host].name,
            FAT_TREE.switches[top],
        }


def test_a_ring_is_probed_only_where_one_path_is_the_shortest():
    ring = graph(*(f"h{n} s{n}" for n in range(4)), *(f"s{n} s{(n + 1) % 4}" for n in range(4)))
    assert len(plan_bounces(ring).hosts) == 4 * 3


def test_a_link_that_no_known_path_takes_is_refused():
    with pytest.raises(ValueError, match="no probe can be sure to cross h1->s1"):
        plan_bounces(graph("h1 s1", "s1 s2", "s1 s3", "s2 s4", "s3 s4"))


@pytest.mark.parametrize(
    ("overlooked", "loss", "estimate"), [(1 / 8, 0.12, 0), (0.001, 0.12, 0.119)]
)
def test_a_lambda_of_one_hides_what_a_scaled_one_shows(overlooked, loss, estimate):
    success = link_success(PLAN, path_success({20: loss}).astype(np.float32), overlooked)
    assert 1 - success == pytest.approx(estimate * (np.arange(48) == 20), abs=0.001)


@pytest.mark.parametrize("loss", [0.02, 0.3, 0.9, 1])
def test_any_one_faulty_link_is_found_alone(loss):
    for link in range(48):
        assert sampled({link: loss}, seed=link)[:3] == ([], [link], [])


def test_a_few_lost_probes_blame_no_other_link():
    for seed in range(200):
        faults = sampled({seed % 48: 0.004}, seed)
        assert {*faults.links} <= {seed % 48}
        assert faults.switches == faults.dead_paths == []


def test_two_faulty_links_on_one_path_get_their_own_rates():
    first, _, last = PLAN.paths[[0]].indices.tolist()
    faults = sampled({first: 0.1, last: 0.3}, seed=1, probes=5000)
    assert faults.links == sorted([first, last])
    assert faults.loss[[first, last]] == pytest.approx([0.1, 0.3], abs=0.02)


def test_a_switch_whose_links_all_lose_is_faulty_and_they_are_not_listed():
    for switch in range(20):
        links = np.flatnonzero(PLAN.links_of([switch]))
        faults = sampled(dict.fromkeys(links, 0.05), seed=switch)
        assert faults[:3] == ([switch], [], [])
        assert np.isnan(faults.loss[links]).all()


def test_a_stray_loss_on_every_path_does_not_turn_a_faulty_link_into_a_faulty_switch():
    sent = np.full(64, 500)
    returned = np.rint(sent * path_success({40: 0.3})).astype(int) - 1
    assert find_faults(PLAN, sent, returned)[:3] == ([], [40], [])


def test_one_dead_path_is_no_links_fault():
    sent = np.full(64, 500)
    assert find_faults(PLAN, sent, sent * (np.arange(64) != 9))[:3] == ([], [], [9])


def test_nothing_is_said_of_what_was_not_probed():
    faults = find_faults(PLAN, np.zeros(64, int), np.zeros(64, int))
    assert faults[:3] == ([], [], [])
    assert np.isnan(faults.loss).all()


def test_the_lasso_reaches_the_minimum_that_a_general_solver_does():
    random = np.random.default_rng(1)
    paths = random.random((60, 25)) < 0.15
    waits = paths @ np.where(random.random(25) < 0.2, 100.0, 0) + random.normal(0, 3, 60)
    found = optimize.minimize(
        lambda w: ((waits[5:] - paths[5:] @ w) ** 2).sum() + 10 * w.sum(),
        np.zeros(25),
        bounds=[(0, None)] * 25,
        tol=1e-13,
    )
    ours = lasso(sparse.csc_array(paths * 1.0), waits, (np.arange(60) >= 5) * 1.0, 10)
    assert ours == pytest.approx(found.x, abs=0.1)


def test_a_queue_that_fills_gets_its_mean_though_its_probes_came_early():
    paths = sparse.csc_array([[1, 1], [1, 0], [1, 1], [1, 0], [0, 1], [0, 1]])
    phases = np.array([0, 0.1, 0.3, 0.6, 0.2, 0.9])
    waits = 1000 * phases * paths.toarray()[:, 0]
    assert mean_waits(paths, phases, waits, noise=0.1) == pytest.approx([500, 0], abs=1)


def test_queues_that_no_probe_tells_apart_or_passes_are_marked():
    paths = sparse.csc_array([[1, 1, 1, 0], [0, 0, 1, 0], [0, 1, 0, 1]])
    waits = np.array([5, 0, np.nan])
    assert indistinct_queues(paths, ~np.isnan(waits)).tolist() == [True, True, False, False]
    assert np.isnan(mean_waits(paths, np.full(3, 0.5), waits, 0.1)).tolist() == [
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("hosts", [2, 40])
def test_in_a_mesh_each_probe_has_one_the_other_way(hosts):
    src, dst, _ = draw_mesh(hosts, 10, np.random.default_rng(1))
    assert (len(src), (src == dst).any()) == (2 * 10 * hosts, False)
    assert sorted(zip(src, dst, strict=True)) == sorted(zip(dst, src, strict=True))

import os
from pathlib import Path

import pytest

from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.sweeps.fingerprint import fingerprint
from p4fabric_lab.sweeps.grid import grid
from p4fabric_lab.workers import LocalWorkers


def test_every_combination_is_run_and_brackets_keep_their_commas():
    points = grid("demo", [], ["seed=1, 2", "transport=dctcp,{kind: hpcc, eta: 0.9}"])
    assert [point.label for point in points] == [
        "seed=1 transport=dctcp",
        "seed=1 transport={kind: hpcc, eta: 0.9}",
        "seed=2 transport=dctcp",
        "seed=2 transport={kind: hpcc, eta: 0.9}",
    ]


def test_values_that_look_alike_or_like_paths_get_plain_folders_of_their_own():
    names = [point.name for point in grid("demo", [], ["topology=../a/b,a-b,'..'"])]
    assert len(set(names)) == 3
    assert not any("/" in name or name.startswith(".") for name in names)


@pytest.mark.parametrize(
    ("variations", "message"),
    [
        (["seed"], "--vary seed: write KEY=A,B"),
        (["seed=1,1"], "a value is given twice"),
        (["seed=1", "seed=2"], "seed is varied twice"),
        (["seed=1,x"], "--vary seed=x: seed: "),
        (["sed=1"], "did you mean 'seed'"),
        ([f"{key}={','.join(map(str, range(101)))}" for key in "ab"], "10,201 runs are over"),
    ],
)
def test_a_bad_variation_is_refused(variations, message):
    with pytest.raises(BadInputError, match=message):
        [point.load() for point in grid("incast", [], variations)]


def test_a_fingerprint_follows_what_files_hold_and_not_how_they_are_typed(load):
    def mark(flows, *overrides):
        return fingerprint(load("traffic=[file: f.txt]", *overrides, files={"f.txt": flows}))

    flows = "1\n1 2 3 100 500 2\n"
    assert mark(flows) == mark(flows.replace(" ", "\t"), "duration=10000us")
    assert len({mark(flows), mark(flows.replace("500", "501")), mark(flows, "seed=2")}) == 3


def test_a_job_that_kills_its_process_fails_alone():
    with LocalWorkers(2) as workers:
        fatal, other = workers.submit(os._exit, 9), workers.submit(Path.cwd)
        with pytest.raises(RunError, match="died 3 times"):
            fatal.result()
        assert other.result() == workers.submit(Path.cwd).result() == Path.cwd()


def test_a_worker_frees_what_one_job_left_before_the_next():
    cycle = "import sys, weakref\nclass C: ...\nc = C(); c.me = c; sys.left = weakref.ref(c); del c"
    with LocalWorkers(1) as workers:
        workers.submit(exec, cycle, {}).result()
        assert workers.submit(eval, "__import__('sys').left() is None").result()

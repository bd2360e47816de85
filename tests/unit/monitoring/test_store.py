import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pytest

from p4fabric.tables import SCHEMAS
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.stored import open_result
from p4fabric_lab.store import window
from p4fabric_lab.store.checks import check_store_folder
from p4fabric_lab.store.compaction import Retention, next_merge
from p4fabric_lab.store.manifest import KEY, REVISED_NS, Part
from p4fabric_lab.store.window import recent
from p4fabric_lab.store.writer import Rows, Store
from support.waiting import eventually

S = 10**9
WEEK = Retention(7 * 86_400 * S, 10**10)
SCHEMA = pa.schema({"time_ns": pa.int64(), "n": pa.int64()})


@pytest.fixture(autouse=True)
def _spare_the_disk(monkeypatch):
    """Syncing matters only if the power fails, and takes most of a commit's time."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


def commit(store, second, *tables, count=1):
    rows = pa.table({"time_ns": [second * S] * count, "n": [second] * count})
    tables = tables or ("a",)
    store.commit(dict.fromkeys(tables, SCHEMA), [Rows(name, rows) for name in tables], second * S)


def column(folder, sql="SELECT n FROM a"):
    return [value for row in open_result(folder).rows(sql) for value in row.values()]


def files(folder):
    return {path.relative_to(folder) for path in folder.glob("*/0*")}


def test_compaction_keeps_every_row_in_order_in_fewer_files(tmp_path):
    store = Store(tmp_path, WEEK)
    for second in range(0, 130, 2):
        commit(store, second)
    while store.compact(130 * S):
        pass
    assert column(tmp_path) == list(range(0, 130, 2))
    # 0 to 100 s, and then a file for each 10 s.
    assert len(files(tmp_path)) == 4


def test_a_day_of_commits_is_merged_into_under_forty_files():
    parts = []
    for second in range(0, 86_400, 10):
        time_ns = second * S
        new = {"number": second, "since_ns": time_ns, "until_ns": time_ns}
        parts.append(Part(table="a", revised=False, rows=1, size_bytes=1, **new))
        while second % 100 == 0 and (group := next_merge(parts, time_ns, WEEK)):
            parts = [part for part in parts if part not in group[:-1]]
    # 8 of 10,000 s, 6 of 1,000 s, 3 of 100 s, and the last 10 commits.
    assert len(parts) == 8 + 6 + 3 + 10


def test_queries_see_whole_commits_while_files_come_and_go(tmp_path):
    store = Store(tmp_path, WEEK)
    commit(store, 0, "a", "b")

    def write():
        for second in range(1, 60):
            commit(store, second, "a", "b")
            store.compact(second * S)

    with ThreadPoolExecutor() as threads:
        writing, is_over = threads.submit(write), False
        while not is_over:
            is_over = writing.done()
            [a, b] = column(tmp_path, "SELECT list(n) FROM a UNION ALL SELECT list(n) FROM b")
            assert sorted(a) == sorted(b) == list(range(len(a)))
    writing.result()
    assert len(a) == 60


WRITER = """
import itertools, pathlib, sys, pyarrow as pa
from p4fabric_lab.store.compaction import Retention
from p4fabric_lab.store.writer import Rows, Store
store = Store(pathlib.Path(sys.argv[1]), Retention(10**18, 10**10))
for n in itertools.count():
    rows = pa.table({"time_ns": [n * 10**9], "n": [n]})
    store.commit(dict.fromkeys("ab", rows.schema), [Rows(t, rows) for t in "ab"], n * 10**9)
    print(n, flush=True)
    store.compact(n * 10**9)
"""


def test_a_writer_that_is_killed_loses_no_commit_and_leaves_no_litter(tmp_path, capsys):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE
    ) as writer:
        try:
            eventually(lambda: int(writer.stdout.readline()) >= 3)
            with pytest.raises(BlockingIOError):
                Store(tmp_path, WEEK)
        finally:
            os.kill(writer.pid, signal.SIGKILL)
        acknowledged = max([3, *map(int, writer.stdout)])
    (tmp_path / "a/999999999999.parquet.new").write_text("cut short")
    (tmp_path / "a/notes.txt").write_text("mine")
    found = column(tmp_path)
    assert found == column(tmp_path, "SELECT n FROM b") == list(range(len(found)))
    assert found[-1] in (acknowledged, acknowledged + 1)
    assert not capsys.readouterr().err

    listed = {part.path for part in Store(tmp_path, WEEK).manifest.parts}
    assert files(tmp_path) == listed
    assert not list(tmp_path.glob("*/*.new"))
    assert (tmp_path / "a/notes.txt").exists()


def test_recovery_and_retention_delete_no_file_of_the_users(tmp_path):
    store = Store(tmp_path, Retention(10 * S, 10**10))
    commit(store, 1)
    store.close()
    mine = [tmp_path / name for name in ("notes.txt", "a/export.parquet", "a/export.parquet.new")]
    for path in mine:
        path.write_text("mine")
    commit(Store(tmp_path, store.retention), 1000)
    assert column(tmp_path) == [1000]
    assert all(path.exists() for path in mine)


def test_parts_are_still_merged_after_the_clock_has_stepped_back(tmp_path):
    store = Store(tmp_path, WEEK)
    seconds = [100_009, *range(1, 13)]
    for second in seconds:
        commit(store, second)
    while store.compact(13 * S):
        pass
    assert column(tmp_path) == seconds
    assert len(files(tmp_path)) < len(seconds) / 2


def test_old_rows_expire_but_a_table_without_times_stays(tmp_path):
    store, hosts = Store(tmp_path, Retention(10 * S, 10**9)), pa.table({"name": ["h1"]})
    store.commit({"hosts": hosts.schema}, [Rows("hosts", hosts)], 0)
    for second in range(0, 31, 5):
        commit(store, second)
    assert column(tmp_path) == [20, 25, 30]
    assert column(tmp_path, "FROM hosts") == ["h1"]
    assert len(files(tmp_path)) == 4


def test_the_oldest_rows_make_way_at_the_size_limit(tmp_path):
    store = Store(tmp_path, WEEK)
    commit(store, 0)
    store.retention = Retention(WEEK.age_ns, round(3.5 * store.manifest.size_bytes))
    for second in range(1, 10):
        commit(store, second)
    assert column(tmp_path) == [6, 7, 8, 9]


def test_the_last_revision_of_a_row_stands_before_and_after_compaction(tmp_path):
    store = Store(tmp_path, WEEK)
    for second, key in enumerate("xyx", 1):
        row = {"time_ns": [ord(key)], "n": [second], KEY: [key], REVISED_NS: [second * S]}
        store.commit({"a": SCHEMA}, [Rows("a", pa.table(row))], second * S)
    assert column(tmp_path) == [3, 2]
    assert store.compact(20 * S)
    assert column(tmp_path) == [3, 2]
    with recent(tmp_path, 3 * S) as database:
        assert database.rows("FROM a") == [{"time_ns": ord("x"), "n": 3}]


def test_a_window_has_only_recent_rows_and_counts_from_its_origin(tmp_path):
    store = Store(tmp_path, WEEK)
    for second in range(5):
        commit(store, second)
    store.compact(20 * S)
    with recent(tmp_path, 3 * S, origin_ns=3 * S) as database:
        assert database.rows("FROM a") == [{"time_ns": 0, "n": 3}, {"time_ns": S, "n": 4}]
        assert database.rows("SELECT n FROM a WHERE n < 4") == [{"n": 3}]


def test_a_query_of_a_window_is_ended_when_its_time_is_up(tmp_path, monkeypatch):
    commit(Store(tmp_path, WEEK), 0)
    monkeypatch.setattr(window, "_TIMEOUT_S", 0.3)
    with pytest.raises(duckdb.InterruptException), recent(tmp_path, 0) as database:
        database.rows("SELECT sum(range) FROM range(10000000000000)")


def test_a_second_writer_numbers_epochs_on_from_the_first(tmp_path):
    schemas = {"flow_counts": SCHEMAS["flow_counts"]}
    rows = pa.Table.from_pylist([{"epoch": 0}, {"epoch": 1}], schemas["flow_counts"])
    for _ in range(2):
        store = Store(tmp_path, WEEK)
        store.commit(schemas, [Rows("flow_counts", rows)], S)
        store.close()
    assert column(tmp_path, "SELECT epoch FROM flow_counts") == [0, 1, 2, 3]


def test_a_column_that_is_new_is_null_in_older_rows(tmp_path):
    commit(store := Store(tmp_path, WEEK), 1)
    wider = pa.table({"time_ns": [2 * S], "n": [2], "more": ["x"]})
    store.commit({"a": wider.schema}, [Rows("a", wider)], 2 * S)
    assert store.compact(20 * S)
    assert column(tmp_path, "SELECT more FROM a") == [None, "x"]


def test_a_damaged_file_is_named_and_the_rest_is_read_and_merged(tmp_path, capsys):
    store = Store(tmp_path, WEEK)
    for second in range(3):
        commit(store, second)
    (damaged := tmp_path / store.manifest.parts[1].path).write_text("rot")
    while store.compact(20 * S):
        pass
    assert column(tmp_path) == [0, 2]
    assert f"{damaged} is missing or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2, and this p4fabric knows version 1"),
        ({"tables": ["../other"]}, "damaged"),
    ],
)
def test_a_manifest_that_is_not_understood_is_refused(tmp_path, change, message):
    commit(Store(tmp_path, WEEK), 0)
    path = tmp_path / "store.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    for use in (open_result, check_store_folder):
        with pytest.raises(BadInputError, match=message):
            use(tmp_path)


def test_a_folder_that_holds_something_else_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(BadInputError, match="not empty and is not a store"):
        check_store_folder(tmp_path)

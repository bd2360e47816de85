import csv
import io
import json
import signal
import subprocess
import sys

import pyarrow as pa
import pytest

from p4fabric_lab.commands.query import query_result
from p4fabric_lab.errors import BadInputError
from p4fabric_lab.results.folder import Contents, write_result

TEXTS = ['a,"b"\nc', "[red]x[/red]", None]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "it's [a] *result* \udcff"
    write_result(folder, Contents({"flows": pa.table({"n": [1, 2, 3], "text": TEXTS})}, {}, b""))
    return folder


@pytest.fixture
def query(folder, capsys):
    def query(sql, output_format):
        query_result(folder, sql, output_format)
        return capsys.readouterr().out

    return query


def test_each_format_keeps_text_as_it_is(query):
    sql = "SELECT text, n FROM flows ORDER BY n"
    assert [row["text"] for row in json.loads(query(sql, "json"))] == TEXTS
    rows = csv.DictReader(io.StringIO(query(sql, "csv")))
    assert [row["text"] or None for row in rows] == TEXTS
    assert query(sql, "table").splitlines()[3:] == ["[red]x[/red]  2", "NULL          3"]


def test_json_is_valid_for_every_type(query):
    sql = """SELECT sum(n) AS total, 1.50 AS exact, 'nan'::DOUBLE AS nan, ['inf'::DOUBLE] AS list,
                    DATE '2020-01-02' AS day, {'b': 'x'::BLOB} AS nested, 7 AS total FROM flows"""
    assert json.loads(query(sql, "json"), parse_constant=pytest.fail) == [
        {
            "total": 6,
            "exact": 1.5,
            "nan": None,
            "list": [None],
            "day": "2020-01-02",
            "nested": {"b": "x"},
            "total_1": 7,
        }
    ]
    assert json.loads(query("FROM flows WHERE false", "json")) == []


def test_an_unknown_table_is_answered_with_the_known_ones(query):
    with pytest.raises(BadInputError, match="The tables are: flows"):
        query("FROM losses", "table")


@pytest.mark.parametrize(
    "sql", ["DELETE FROM flows", "DROP VIEW flows", "COPY (SELECT 1) TO 'flows.parquet'", ""]
)
def test_a_query_cannot_change_the_result(query, folder, monkeypatch, sql):
    monkeypatch.chdir(folder)
    with pytest.raises(BadInputError):
        query(sql, "table")
    assert query("SELECT count(*) AS n FROM flows", "csv") == "n\n3\n"


def test_a_folder_without_a_result_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="not a result"):
        query_result(tmp_path, "SELECT 1", "table")


def test_awkward_names_and_lone_nulls_survive(query):
    sql = """SELECT 'é NaN' AS "it's ""a"" {name}", NULL AS a, 1 AS A"""
    assert json.loads(query(sql, "json")) == [{'it\'s "a" {name}': "é NaN", "a": None, "A": 1}]
    assert list(csv.reader(io.StringIO(query("SELECT NULL AS a", "csv")))) == [["a"], [""]]


def test_a_query_of_a_sweep_opens_every_run_of_only_the_tables_that_it_reads(tmp_path, capsys):
    tables = dict.fromkeys(("flows", "queues"), pa.table({"n": [1]}))
    write_result(tmp_path, Contents({}, {"runs": ["a", "b"]}, b""))
    for run in "ab":
        write_result(tmp_path / "runs" / run, Contents(tables, {}, b""))
    (tmp_path / "runs/b/queues.parquet").unlink()
    for sql, rows in {
        "SELECT run FROM FLOWS ORDER BY run": ["run", "a", "b"],
        "SHOW TABLES": ["name", "flows", "queues"],
    }.items():
        query_result(tmp_path, sql, "csv")
        assert capsys.readouterr() == ("\n".join(rows) + "\n", "")
    query_result(tmp_path, "FROM queues", "csv")
    assert "queues.parquet is missing" in capsys.readouterr().err


def test_ctrl_c_ends_a_long_query_without_a_traceback(folder):
    script = """if True:
        import os, signal, threading
        import p4fabric_lab.commands.query
        from p4fabric_lab.cli import main
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        main()"""
    endless = "SELECT count(*) FROM range(1000000000000)"
    command = [sys.executable, "-c", script, "query", folder, endless]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode in (130, -signal.SIGINT)  # which a shell shows alike
    assert done.stderr == ""

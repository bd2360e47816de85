import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from p4fabric_lab.errors import BadInputError, RunError
from p4fabric_lab.results.folder import Contents, check_destination, new_folder, write_result

TABLE = pa.table({"n": [1, 2]})


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def former(tmp_path):
    write_result(tmp_path / "out", Contents({"flows": TABLE, "queues": TABLE}, {}, b"old"))
    return tmp_path / "out"


def test_replacing_a_result_removes_our_files_and_keeps_the_users(former):
    (former / "mine.parquet").write_text("mine")
    check_destination(former)
    write_result(former, Contents({"flows": TABLE.slice(1)}, {}, b"new"))
    assert set(contents(former)) == {"flows.parquet", "mine.parquet", "report.html", "summary.json"}
    assert pq.read_table(former / "flows.parquet").to_pydict() == {"n": [2]}
    assert json.loads((former / "summary.json").read_text())["tables"] == {"flows": 1}


@pytest.mark.parametrize("name", ["notes.txt", "summary.json", "report.html", ".hidden"])
def test_a_folder_of_someone_elses_is_refused(tmp_path, name):
    (tmp_path / name).write_text('{"tables": {}}')
    with pytest.raises(BadInputError, match="not a former result"):
        check_destination(tmp_path)
    with pytest.raises(RunError):
        write_result(tmp_path, Contents({"flows": TABLE}, {}, b"new"))
    assert contents(tmp_path) == {name: b'{"tables": {}}'}


def test_a_users_file_with_a_tables_name_is_not_overwritten(former):
    (former / "losses.parquet").write_text("mine")
    with pytest.raises(BadInputError, match=r"losses\.parquet: this is not part of"):
        check_destination(former)


def test_a_file_cannot_hold_a_result(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInputError, match="not a folder"):
        check_destination(tmp_path / "file" / "out")


def test_a_result_of_a_later_format_is_left_alone(former):
    (former / "summary.json").write_text('{"format": "p4fabric-result", "format_version": 2}')
    with pytest.raises(BadInputError, match="version 2"):
        check_destination(former)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_while_writing_leaves_the_former_result_whole(former, monkeypatch, failure):
    def fail(*_):
        raise failure

    before = contents(former)
    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises(RunError if failure is OSError else failure):
        write_result(former, Contents({"flows": TABLE.slice(1)}, {}, b"new"))
    assert contents(former) == before


def test_runs_in_the_same_second_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {new_folder("demo") for _ in range(3)}
    assert len(folders) == 3
    assert folders == set(Path("results").iterdir())


def test_captures_are_replaced_with_their_result_and_a_users_own_are_kept(former, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).write_text(name)
        write_result(former, Contents({}, {}, b"", {f"pcap/{name}.pcap": tmp_path / name}))
    assert [path.read_text() for path in (former / "pcap").iterdir()] == ["b"]
    (former / "pcap/mine.pcap").write_text("mine")
    with pytest.raises(BadInputError, match=r"mine\.pcap: this is not part of the former result"):
        check_destination(former, ["pcap/*.pcap"])
    write_result(former, Contents({}, {}, b""))
    assert [path.name for path in (former / "pcap").iterdir()] == ["mine.pcap"]

import pytest

from p4fabric_engine.cache import cached


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("P4FABRIC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_only_the_same_inputs_are_served_from_the_disk(folder):
    assert cached("a", lambda: b"first") == cached("a", lambda: b"second") == b"first"
    assert cached("b", lambda: b"second") == b"second"


def test_a_damaged_file_is_built_again(folder):
    cached("a", lambda: b"first")
    [path] = folder.rglob("*.o")
    path.write_bytes(path.read_bytes()[:-1])
    assert cached("a", lambda: b"second") == b"second"


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    folder.write_text("a file is in the way")
    assert cached("a", lambda: b"first") == b"first"

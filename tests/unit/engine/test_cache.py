import os

import pytest

from p4fabric_engine import cache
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


def test_code_is_not_filed_under_a_source_that_changed_after_it_was_imported(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGES", tmp_path)
    digest = cache.source_digest.__wrapped__
    (tmp_path / "kernels.py").write_text("edited = True")
    too_early = digest("kernels")
    os.utime(tmp_path / "kernels.py", (0, 0))
    assert digest("kernels") == digest("kernels") != too_early

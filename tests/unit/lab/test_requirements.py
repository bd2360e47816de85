"""What emulation and PTF say of a BMv2 that they cannot use."""

import os

import pytest

from p4fabric_lab.targets.emulation import requirements
from p4fabric_lab.testing import testbed


@pytest.fixture
def install_bmv2(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "simple_switch_grpc"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(requirements, "missing_packages", lambda _: None)
    monkeypatch.setattr(requirements, "obstacle", requirements.obstacle.__wrapped__)
    return install


def test_emulation_names_the_library_that_bmv2_was_built_without(install_bmv2):
    install_bmv2("echo '  --notifications-addr arg'")
    assert "built with Thrift" in requirements.obstacle("bmv2")


def test_ptf_names_the_library_that_bmv2_was_built_without(install_bmv2):
    install_bmv2("echo '  --thrift-port arg'")
    assert "built with nanomsg" in testbed.obstacle("bmv2")


def test_a_bmv2_that_cannot_start_is_quoted(install_bmv2):
    install_bmv2("echo 'libpi.so.0: cannot open shared object file' >&2; exit 127")
    assert "libpi.so.0: cannot open" in requirements.obstacle("bmv2")


def test_a_bmv2_with_the_option_will_do(install_bmv2):
    install_bmv2("echo '  --thrift-port arg'")
    assert requirements.missing_bmv2("Thrift", "--thrift-port") is None

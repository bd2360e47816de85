"""A cold cache shows as a phase of its own."""

from unittest.mock import Mock, call

import llvmlite.binding as llvm

from p4fabric_engine.native.objects import object_file
from p4fabric_lab.targets.compilation import CompilationNotices


def test_only_the_first_use_compiles_and_its_phase_then_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("P4FABRIC_CACHE", str(tmp_path))
    module, progress = "define i32 @seven() { ret i32 7 }", Mock()
    with CompilationNotices(progress) as notices:
        notices.stage("Simulating")
        for fraction in (0.5, 1):
            object_file("a number", module, lambda: llvm.parse_assembly(module), ["seven"])
            notices.advance(fraction, 0)
    phases = "Simulating", "Compiling a number", "Simulating"
    assert progress.stage.call_args_list == [*map(call, phases)]

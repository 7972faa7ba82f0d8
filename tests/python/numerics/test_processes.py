"""What depends on how the process was started: the instruction set, and the threads."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def _python(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sse2", "avx2", "avx512", "neon"])
def test_each_instruction_set_is_right(name: str) -> None:
    probe = "import anystride, numpy; print(anystride.neg.explain(numpy.ones(3)))"
    report = _python("-c", probe, ANYSTRIDE_CPU=name)
    if f"cannot run '{name}'" in report.stderr:
        pytest.skip(f"this processor lacks {name}")
    assert name in report.stdout, report.stderr
    files = [str(Path(__file__).with_name(f"test_{x}.py")) for x in ("accuracy", "exact_ops")]
    run = _python("-m", "pytest", "-q", "--tb=short", *files, ANYSTRIDE_CPU=name)
    assert run.returncode == 0, run.stdout


FORK = """
import os, signal, torch
x = torch.ones(1 << 22)
{before}
if os.fork() == 0:
    signal.alarm(60)
    import anystride
    os._exit(0 if anystride.neg(x).numpy().sum() == -len(x) else 1)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize("before", ["import anystride; anystride.neg(x)", "x + x"])
def test_a_forked_child_finishes_whoever_started_the_threads(before: str) -> None:
    run = _python("-c", FORK.format(before=before), OMP_NUM_THREADS="2")
    assert run.returncode == 0, run.stderr

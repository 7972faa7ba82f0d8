"""What NVRTC makes of the benchmark's kernels. No GPU is needed."""

import re
import shutil
import subprocess
from collections import Counter

import pytest
import torch

import anystride as ax
from anystride.bench import torch_dialect
from anystride.bench.cases import elementwise_cases

pytestmark = pytest.mark.skipif(not shutil.which("cuobjdump"), reason="needs cuobjdump")
CASES = {case.name: case for case in elementwise_cases(torch_dialect)}


def explain(name, arch="sm_90", **tuning):
    case = CASES[name]
    arguments = case.arguments(torch_dialect, torch_dialect.empty)
    return ax.fuse(case.op, tuning=ax.Tuning(**tuning)).explain(*arguments, arch=arch)


@pytest.fixture
def instructions(tmp_path):
    def disassemble(report):
        (tmp_path / "kernel.cubin").write_bytes(report.binary)
        command = ["cuobjdump", "-sass", tmp_path / "kernel.cubin"]
        listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)", listing)

    return disassemble


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_one_kernel_with_16_byte_accesses_and_no_spills(name, instructions):
    report = explain(name)
    assert len(report.kernels) == 1
    assert report.temporary_bytes == 0
    used = set(instructions(report))
    assert used & {"LDG.E.128", "STG.E.128"}
    assert not any(instruction.startswith(("LDL", "STL")) for instruction in used)


def test_a_thread_issues_all_its_loads_before_it_stores(instructions):
    accesses = [i[:3] for i in instructions(explain("add bf16", steps=4)) if i.endswith(".E.128")]
    assert accesses == ["LDG"] * 8 + ["STG"] * 4


def test_casts_use_packed_conversions(instructions):
    counts = Counter(instructions(explain("f32 to bf16", steps=1)))
    # Four for a vector of eight, and one for the tail.
    assert counts["F2FP.BF16.F32.PACK_AB"] == 5


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_no_relu_is_folded_into_a_cast_to_bytes(dtype, instructions):
    """That can make an illegal instruction."""
    report = ax.fuse(lambda x: x.relu().to(dtype)).explain(torch.empty(1 << 20), arch="sm_90")
    conversions = [name for name in instructions(report) if name.startswith("F2I")]
    assert conversions
    assert not any(name.endswith("RELU") for name in conversions)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89", "sm_120"])
@pytest.mark.parametrize("name", ["quantise and transpose to fp8", "swiglu bf16"])
def test_other_architectures_compile(name, arch):
    assert explain(name, arch).binary.startswith(b"\x7fELF")


def test_sizes_and_scalars_are_not_in_the_source():
    axpy = ax.fuse(lambda x, y, a: x * a + y)
    sources = {
        axpy.explain(torch.empty(rows, width), torch.empty(width), a, arch="sm_90").source
        for rows, width, a in [(4096, 512, 0.5), (777, 2048, -3.0), (100_000, 64, 1e9)]
    }
    assert len(sources) == 1


def test_an_unknown_architecture_is_refused():
    with pytest.raises(ValueError, match="is not an architecture"):
        explain("add f32", "pentium")

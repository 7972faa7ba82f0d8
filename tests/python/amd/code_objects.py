"""Compiles for AMD's architectures, and reads the result."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from anystride import _core

LLVM = "22"
SOURCES = Path(__file__).parents[3] / "src"
DEVICE_LIBRARIES = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib/amdgcn/bitcode")


def _has_hiprtc():
    try:
        return bool(_core.compiler_info("gfx942"))
    except RuntimeError:
        return False


def _needs(is_there, what):
    """CI installs the tools, so there a missing one fails the tests."""
    is_required = "ANYSTRIDE_TEST_AMD" in os.environ
    return pytest.mark.skipif(not is_there and not is_required, reason=f"needs {what}")


needs_hiprtc = _needs(_has_hiprtc(), "hipRTC")
needs_llvm = _needs(shutil.which(f"llvm-objdump-{LLVM}"), f"LLVM {LLVM}")
_needs_clang = _needs(
    shutil.which(f"clang-{LLVM}") and DEVICE_LIBRARIES.is_dir(),
    f"clang {LLVM} and ROCm's device libraries",
)
TARGETS = ["gfx90a", "gfx942", "gfx1100", pytest.param("gfx950", marks=_needs_clang)]


@dataclass(frozen=True)
class CodeObject:
    lines: list[str]
    scratch_bytes: int
    wave_size: int

    def matching(self, pattern):
        return [line for line in self.lines if re.match(pattern, line)]


def _run(*command, source=None):
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled(explain, arch):
    """The only kernel of `explain(arch)`. ROCm 6's hipRTC does not know gfx950, so for that clang
    compiles the source that gfx942 gets."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.co")
        if arch == "gfx950":
            options = ["-x", "hip", "--offload-arch=gfx950", "--offload-device-only", "-nogpuinc"]
            options += ["--no-gpu-bundle-output", "-O3", "-std=c++20", "-ffp-contract=off"]
            options += [f"--rocm-device-lib-path={DEVICE_LIBRARIES}", f"-I{SOURCES}"]
            _run(f"clang-{LLVM}", *options, "-", "-o", file, source=explain("gfx942").source)
        else:
            file.write_bytes(explain(arch).binary)
        listing = _run(f"llvm-objdump-{LLVM}", "--disassemble", file)
        notes = _run(f"llvm-readelf-{LLVM}", "--notes", file)
    assert f"amdgcn-amd-amdhsa--{arch}" in notes
    return CodeObject(
        re.findall(r"^\t(.*?)\s*//", listing, re.MULTILINE),
        int(re.search(r"private_segment_fixed_size: (\d+)", notes)[1]),
        int(re.search(r"wavefront_size: (\d+)", notes)[1]),
    )

"""HIP's runtime: our declarations of it, and the way to it from Python."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from .code_objects import SOURCES, needs_hiprtc

HERE = Path(__file__).parent
TESTS = HERE.parents[1]
COMPILE = [os.environ.get("CXX", "c++"), "-std=c++23", f"-I{SOURCES}", f"-I{TESTS}"]


def run(*command, **environment):
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel_library(tmp_path_factory):
    """The test double, named and placed as in the wheels of ROCm's runtime."""
    library = tmp_path_factory.mktemp("packages") / "_rocm_sdk_core/lib/libamdhip64.so.7"
    library.parent.mkdir(parents=True)
    options = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library]
    run(*COMPILE, TESTS / "gpu/fake_hip.cpp", *options)
    return library


@pytest.mark.skipif(not find_spec("triton"), reason="needs the HIP headers that Triton ships")
def test_our_declarations_agree_with_hips_header():
    headers = Path(find_spec("triton").origin).parent / "backends/amd/include"
    options = ["-fsyntax-only", "-D__HIP_PLATFORM_AMD__", f"-I{SOURCES.parent / 'include'}"]
    assert run(*COMPILE, *options, f"-isystem{headers}", TESTS / "gpu/hip_header_check.cpp") == ""


def test_info_finds_the_runtime_in_a_wheel(wheel_library):
    path = os.pathsep.join([str(wheel_library.parents[2]), *sys.path])
    printed = run(sys.executable, "-m", "anystride", "info", PYTHONPATH=path)
    assert "hip:0, MI300X, gfx942, 228 multiprocessors" in printed


@needs_hiprtc
def test_rocm_arrays_run_on_their_device_and_their_librarys_stream(wheel_library):
    printed = run(sys.executable, HERE / "posing.py", wheel_library)
    assert printed.startswith("torch 0x1000\ncupy 0x2000\n1 launch on gfx1100")

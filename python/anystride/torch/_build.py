"""Compiles the bridge against the installed PyTorch, once for each version of either."""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from .. import _core

_SOURCES = Path(__file__).parent / "bridge"
_TORCH = Path(torch.__file__).parent


def _flags() -> list[str]:
    # PyTorch's own standard, which its headers are tested under.
    flags = ["-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]
    flags += [f"-D_GLIBCXX_USE_CXX11_ABI={torch.compiled_with_cxx11_abi():d}"]
    flags += ["-isystem", str(_TORCH / "include"), f"-L{_TORCH / 'lib'}"]
    flags += [f"-Wl,-rpath,{_TORCH / 'lib'}", "-lc10", "-ltorch_cpu"]
    if torch.version.hip:
        return [*flags, "-DANYSTRIDE_CUDA", "-DANYSTRIDE_ROCM", "-ltorch_hip"]
    return flags + (["-DANYSTRIDE_CUDA", "-ltorch_cuda"] if torch.version.cuda else [])


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


def _key() -> str:
    build = (torch.__version__, torch.version.git_version, os.uname().machine, *_flags())
    return _digest(repr(build).encode(), *map(Path.read_bytes, sorted(_SOURCES.iterdir())))


def _compile(target: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    command = [*compiler, str(_SOURCES / "bridge.cpp"), "-o", str(target), *_flags()]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise RuntimeError(
            f"it needs a C++20 compiler; install g++, or set CXX ({error})"
        ) from None
    if done.returncode != 0:
        lines = done.stderr.splitlines()
        errors = [line for line in lines if "error" in line] or lines
        raise RuntimeError(
            f"it does not build against PyTorch {torch.__version__}: " + "\n".join(errors[:5])
        )


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    """The cache, locked so that of a job's ranks one builds. If it is unusable, a temporary one."""
    cache = _core.cache_info()
    with contextlib.ExitStack() as stack:
        folder = None
        if cache.directory is not None and not cache.untrusted:
            with contextlib.suppress(OSError):
                cache.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = stack.enter_context((cache.directory / "bridge.lock").open("w"))
                fcntl.flock(lock, fcntl.LOCK_EX)
                folder = cache.directory
        yield folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))


def load() -> ctypes.CDLL:
    """Raises RuntimeError or OSError, with the reason, if there can be no bridge."""
    prefix = f"bridge-{_key()}-"
    with _folder() as folder:
        # A name ends in the file's checksum, since loading a damaged library crashes.
        for library in folder.glob(f"{prefix}*.so"):
            if library.stem == prefix + _digest(library.read_bytes()):
                return ctypes.CDLL(str(library))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch) / "bridge.so"
            _compile(built)
            library = built.replace(folder / f"{prefix}{_digest(built.read_bytes())}.so")
        return ctypes.CDLL(str(library))

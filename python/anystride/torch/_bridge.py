"""The compiled bridge's hooks, as Python objects."""

import ctypes
import functools
from collections import Counter
from dataclasses import dataclass

from .. import _core
from . import _build

OUTCOMES = ("taken", "small", "as fast", "not identical", "failed")
"""What can become of a call, in the order of `Outcome` in bridge/hook.h."""


@functools.cache
def library() -> ctypes.CDLL:
    bridge = _build.load()
    hook = (ctypes.c_bool, ctypes.c_char_p)
    bridge.anystride_install.argtypes = hook
    bridge.anystride_install.restype = ctypes.c_bool
    bridge.anystride_set.argtypes = (*hook, ctypes.c_bool, ctypes.c_int64)
    bridge.anystride_calls.argtypes = (*hook, ctypes.c_int)
    bridge.anystride_calls.restype = ctypes.c_int64
    bridge.anystride_connect(ctypes.c_void_p(_core.ENGINE_TABLE))
    return bridge


@dataclass(frozen=True)
class Hook:
    device: str
    op: str

    @property
    def _name(self) -> tuple[bool, bytes]:
        return self.device == "cuda", self.op.encode()

    def install(self) -> bool:
        return library().anystride_install(*self._name)

    def set(self, min_elements: int | None) -> None:
        """Offers the hook the calls of at least so many elements, or with None, no calls."""
        library().anystride_set(*self._name, min_elements is not None, min_elements or 0)

    def calls(self) -> Counter[str]:
        """By outcome, since the process began."""
        count = library().anystride_calls
        return Counter({name: count(*self._name, code) for code, name in enumerate(OUTCOMES)})

"""Runs a function that uses NumPy or CuPy on proxies.

These libraries have no hook that sees every op. They run at once whatever involves no proxy, which
is before the kernel, and some of their functions take nothing but real arrays.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from .. import _core
from .._errors import refuse
from .._reach import Reach
from .adapter import raw_view
from .functions import CONSTRUCTORS, FUNCTIONS, holds_proxy

_UNDISPATCHED: dict[str, dict[str, Any]] = {
    "numpy": CONSTRUCTORS,
    "cupy": FUNCTIONS | CONSTRUCTORS,
    "torch": {"from_numpy": None},
}
_DETOURED = frozenset().union(*_UNDISPATCHED.values())
_watched: ContextVar[list[tuple[Any, Any, bytes]]] = ContextVar("watched")
"""The operands whose memory the function can also reach untraced, with it and its first bytes."""
_lock = threading.Lock()


class _Detour:
    """Stands in a library's namespace while any thread traces code that names the function."""

    def __init__(self, original: Any, traced: Callable[..., Any] | None) -> None:
        """With nothing to trace in its place, the function runs and its result is watched."""
        functools.update_wrapper(self, original, updated=())
        self.original, self.traced, self.users = original, traced, 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _core.is_tracing() or _watched.get(None) is None:
            return self.original(*args, **kwargs)
        if self.traced is None:
            return _watch(self.original(*args, **kwargs))
        is_traced = holds_proxy((*args, *kwargs.values()))
        return (self.traced if is_traced else self.original)(*args, **kwargs)


@contextlib.contextmanager
def _detours(names: set[str]) -> Iterator[None]:
    taken = []
    with _lock:
        for library, functions in _UNDISPATCHED.items():
            space = getattr(sys.modules.get(library), "__dict__", {})
            for name in functions.keys() & names & space.keys():
                if type(space[name]) is not _Detour:
                    space[name] = _Detour(space[name], functions[name])
                space[name].users += 1
                taken.append((space, name, space[name]))
    try:
        yield
    finally:
        with _lock:
            for space, name, detour in taken:
                detour.users -= 1
                if detour.users == 0:
                    space[name] = detour.original


def _memory_of(array: Any) -> Any:
    """The array itself, or a NumPy view of a tensor. None if NumPy cannot share the tensor."""
    if _core.kind_of(array) != _core.Kind.torch:
        return array
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        if not array.is_cpu or array.layout != torch.strided or array.numel() == 0:
            return None
        strides = tuple(stride * array.itemsize for stride in array.stride())
        return raw_view(
            array, (array.data_ptr(), True), array.itemsize, tuple(array.shape), strides
        )


def _overlap(a: Any, b: Any) -> bool:
    if a is None or isinstance(a, np.ndarray) != isinstance(b, np.ndarray):
        return False
    library = np if isinstance(a, np.ndarray) else sys.modules["cupy"]
    return bool(library.may_share_memory(a, b) and library.shares_memory(a, b))


def _watch(array: Any) -> Any:
    if (memory := _memory_of(array)) is not None:
        _watched.get().append((array, memory, memory.tobytes()))
    return array


def run(function: Any, given: list[Any], /, *args: Any, **kwargs: Any) -> Any:
    """`given` are the arrays that the proxies in the arguments stand for."""
    reach = Reach([function, args, kwargs])
    watched: list[tuple[Any, Any, bytes]] = []
    token = _watched.set(watched)
    try:
        for array in given + reach.tensors if reach.arrays else ():
            memory = _memory_of(array)
            if any(_overlap(memory, other) for other in reach.arrays):
                _watch(array)
        # Most functions name none, and looking took a quarter of a retraced call.
        named = reach.names & _DETOURED
        with _detours(named) if named else contextlib.nullcontext():
            result = function(*args, **kwargs)
    finally:
        _watched.reset(token)
    if any(_core.is_written(array) or now.tobytes() != before for array, now, before in watched):
        refuse(
            "the function writes to memory that it reaches both as an operand and through another "
            "NumPy or CuPy array, and the two would be out of order; use only arguments"
        )
    return result


def snapshot(array: Any) -> Any:
    """A captured array's values now, since its library may change them before the kernel runs."""
    if 0 not in array.strides or array.size == 0:
        return array.copy("K")
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return np.broadcast_to(distinct.copy("K"), array.shape, subok=isinstance(array, np.ndarray))

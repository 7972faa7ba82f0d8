"""Runs a function on proxies of NumPy or CuPy arrays.

These libraries have no hook that sees every op. They run at once whatever involves no proxy, which
is before the kernel, and some of their functions take nothing but real arrays.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._errors import refuse
from .._reach import Reach
from .functions import CONSTRUCTORS, FUNCTIONS, holds_proxy

_UNDISPATCHED = {"numpy": CONSTRUCTORS, "cupy": FUNCTIONS | CONSTRUCTORS}
_lock = threading.Lock()


class _Detour:
    """Stands in a library's namespace while any thread traces code that names the function."""

    def __init__(self, original: Any, traced: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original, updated=())
        self.original, self.traced, self.users = original, traced, 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_traced = _core.is_tracing() and holds_proxy((*args, *kwargs.values()))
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


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) != isinstance(b, np.ndarray):
        return False
    library = np if isinstance(a, np.ndarray) else sys.modules["cupy"]
    return bool(library.may_share_memory(a, b) and library.shares_memory(a, b))


def run(function: Any, given: list[Any], /, *args: Any, **kwargs: Any) -> Any:
    """`given` are the arrays that the proxies in the arguments stand for."""
    reach = Reach([function, args, kwargs])
    shared = [array for array in given if any(_overlap(array, other) for other in reach.arrays)]
    before = [array.tobytes() for array in shared]
    with _detours(reach.names):
        result = function(*args, **kwargs)
    if any(map(_core.is_written, shared)) or before != [array.tobytes() for array in shared]:
        refuse(
            "the function writes to memory that it reaches both as an argument and through a "
            "global, closure or attribute, and the two would be out of order; use only arguments"
        )
    return result


def snapshot(array: Any) -> Any:
    """A captured array's values now, since its library may change them before the kernel runs."""
    if 0 not in array.strides or array.size == 0:
        return array.copy("K")
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return np.broadcast_to(distinct.copy("K"), array.shape, subok=isinstance(array, np.ndarray))

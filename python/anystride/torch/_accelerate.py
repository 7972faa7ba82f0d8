"""`accelerate`: which hooks are on, and what they did."""

import functools
import threading
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import torch

from . import _bridge, _checks
from ._bridge import OUTCOMES, Hook

MIN_ELEMENTS = 1 << 20
"""Under this, PyTorch's slowest kernels take about as long as their launch."""

_lock = threading.Lock()
_open: list["Acceleration"] = []


@dataclass(frozen=True)
class Coverage:
    """What was taken over and what was left."""

    calls: dict[str, Counter[str]]
    """For each hooked op, its calls by outcome: "taken", or the reason for leaving them."""
    unhooked: dict[str, str]
    """The ops that are never taken, and why."""

    @property
    def taken(self) -> int:
        return sum(calls["taken"] for calls in self.calls.values())

    def __str__(self) -> str:
        rows: list[tuple[str, ...]] = [("op", *OUTCOMES)]
        rows += [(op, *(str(n[o]) for o in OUTCOMES)) for op, n in self.calls.items() if n.total()]
        lines = [f"{op:<12}" + "".join(f"{cell:>15}" for cell in cells) for op, *cells in rows]
        return "\n".join(lines + [f"{op:<12}left: {why}" for op, why in self.unhooked.items()])


def _check_hooks(device: str, index: int) -> dict[str, str | None]:
    with torch.cuda.device(index):
        return {op: _checks.why_unfit(Hook(device, op)) for op in _checks.TRIALS}


@functools.cache
def _unhooked(device: str) -> dict[str, str]:
    """Builds the bridge and checks its hooks. Gives the ops that must be left, and why."""
    try:
        if device == "cuda" and not torch.cuda.is_available():
            raise RuntimeError("PyTorch sees no GPU")
        _bridge.library()
    except (RuntimeError, OSError) as error:
        warnings.warn(f"anystride: accelerate() changes nothing, because {error}", stacklevel=4)
        return dict.fromkeys(_checks.TRIALS, str(error).partition("\n")[0])
    index = torch.cuda.current_device() if device == "cuda" else -1
    # A new thread has none of the caller's modes, such as autocast or fake tensors.
    with ThreadPoolExecutor(1) as thread:
        verdicts = thread.submit(_check_hooks, device, index).result()
    unhooked = {op: why for op, why in verdicts.items() if why}
    if unhooked:
        reasons = "; ".join(f"{op}: {why}" for op, why in unhooked.items())
        warnings.warn(f"anystride: accelerate() leaves some ops alone ({reasons})", stacklevel=4)
    return unhooked


class Acceleration:
    """In force from its creation until `close`, or the end of its `with` block."""

    def __init__(self, device: str, min_elements: int) -> None:
        self._device = device
        self._min_elements = min_elements
        with _lock:
            self._unhooked = _unhooked(device)
            self._hooks = [Hook(device, op) for op in _checks.TRIALS if op not in self._unhooked]
            self._at_start = self._calls()
            self._at_close: dict[str, Counter[str]] | None = None
            _open.append(self)
            self._follow_newest()

    def _calls(self) -> dict[str, Counter[str]]:
        return {hook.op: hook.calls() for hook in self._hooks}

    def _follow_newest(self) -> None:
        sizes = [each._min_elements for each in _open if each._device == self._device]
        for hook in self._hooks:
            hook.set(sizes[-1] if sizes else None)

    def close(self) -> None:
        """PyTorch's own kernels run again, once every other `accelerate()` is closed too."""
        with _lock:
            if self in _open:
                _open.remove(self)
                self._follow_newest()
                self._at_close = self._calls()

    def report(self) -> Coverage:
        """The calls of all threads while this was in force."""
        now = self._at_close or self._calls()
        return Coverage({op: now[op] - self._at_start[op] for op in now}, dict(self._unhooked))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def accelerate(*, device: str = "cuda", min_elements: int = MIN_ELEMENTS) -> Acceleration:
    """Routes PyTorch's own copies, casts and arithmetic to anystride, where that is faster.

    Results, strides and errors stay PyTorch's. It acts on the whole process, nests, and is also a
    context manager. Calls of fewer than `min_elements` stay with PyTorch.
    """
    if device not in ("cuda", "cpu"):
        raise ValueError(f"accelerate: device is 'cuda' or 'cpu', not {device!r}")
    if not 0 <= min_elements < 2**63:
        raise ValueError(f"accelerate: min_elements cannot be {min_elements}")
    return Acceleration(device, min_elements)

"""Checks a contestant's result before it is timed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .cases import Array, Dialect

# Work between loads and stores is in f32, where a sum of terms near 10 can cancel to nothing.
_F32_RELATIVE_ERROR = 1e-6
_F32_ABSOLUTE_ERROR = 1e-5


class WrongResult(Exception):
    pass


def distinct_bytes(xp: Dialect, x: Array) -> int:
    """The bytes of a view, with each broadcast element counted once."""
    return x.itemsize * math.prod(n for n, stride in zip(x.shape, xp.strides(x)) if stride)


class Reference:
    """What `op` must give: the layout of its eager result, and its values computed in float64."""

    def __init__(self, xp: Dialect, op: Callable[..., Array], arguments: Sequence[Any]) -> None:
        self._xp = xp
        self._op = op
        self._arguments = arguments
        eager = op(*arguments)
        self._layout = self._layout_of(eager)
        self._values = self._widened(op(*map(self._widened, arguments)))
        arrays = [*filter(xp.is_array, arguments), eager]
        self.bytes_moved = sum(distinct_bytes(xp, x) for x in arrays)
        """The fewest that any contestant can move."""

    def check(self, function: Callable[..., Array]) -> None:
        """Raises WrongResult unless `function` is right to one unit in the last place."""
        # The allocator hands this memory out again, so spoil any right answers left in it.
        function(*self._arguments)[...] = 77
        result = function(*self._arguments)
        if (layout := self._layout_of(result)) != self._layout:
            raise WrongResult(f"the result is {layout}, not {self._layout}")
        if self._xp.is_float(result):
            limits = self._xp.finfo(result.dtype)
            spacing, smallest = float(limits.eps), float(limits.tiny) * float(limits.eps)
            allowed = abs(self._values) * max(spacing, _F32_RELATIVE_ERROR)
            allowed += max(smallest, _F32_ABSOLUTE_ERROR)
            right = abs(self._widened(result) - self._values) <= allowed
        else:
            right = result == self._values
        if not right.all():
            # Eager's answer is right too: it may overflow, be NaN, or lie across a step.
            ours, eager = self._widened(result), self._widened(self._op(*self._arguments))
            right |= (ours == eager) | ((ours != ours) & (eager != eager))
        if not right.all():
            wrong = int((~right).sum())
            raise WrongResult(f"{wrong} of {math.prod(result.shape)} elements are wrong")

    def _widened(self, x: Any) -> Any:
        xp = self._xp
        return xp.widened(x) if xp.is_array(x) and xp.is_float(x) else x

    def _layout_of(self, x: Array) -> str:
        strides = [stride if n > 1 else 0 for n, stride in zip(x.shape, self._xp.strides(x))]
        return f"{x.dtype} {list(x.shape)} with strides {strides}"

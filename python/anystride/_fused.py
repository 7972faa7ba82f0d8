"""`fuse`, and the callables that it makes."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal, overload

from . import _core
from ._errors import Diversion
from ._report import Report, make_report

Rounding = Literal["fused", "eager"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuning:
    """For measuring what the GPU planner's choices are worth. None of these changes a result."""

    unroll: bool = True
    """Several accesses a thread."""
    interleave: bool = True
    """No bounds tests in full tiles."""
    mixed_vectors: bool = True
    """Vector accesses when the operands' dtypes differ."""
    threads: int = 0
    """Threads a block. Here and below, zero leaves the choice to the planner."""
    lanes: int = 0
    """Elements a vector."""
    steps: int = 0
    """Vectors a thread."""


class _Callable(_core.Dispatcher):
    def __init__(
        self, function: Callable[..., Any], rounding: Rounding, tuning: Tuning, bind: Any
    ) -> None:
        if not callable(function):
            raise TypeError(f"fuse: expected a function, but got {type(function).__name__}")
        if rounding not in ("fused", "eager"):
            raise ValueError(f"fuse: rounding is 'fused' or 'eager', not {rounding!r}")
        choices = _core.Tuning()
        for name, value in vars(tuning).items():
            setattr(choices, name, value)
        handles_out = not _has_out_parameter(function)
        super().__init__(function, _core.Rounding[rounding], choices, handles_out, bind)
        functools.update_wrapper(self, function, updated=())
        self._handles_out = handles_out
        self._op_name: str | None = None

    def explain(self, /, *args: Any, arch: str | None = None, **kwargs: Any) -> Report:
        """What a call with these arguments would run. Nothing is launched or written.

        With an `arch` such as "sm_90", CPU arrays stand in for the layouts and no GPU is needed.
        """
        try:
            return make_report(*self._explain(arch or "", *args, **kwargs))
        except Diversion:
            raise TypeError("explain: needs plain tensors, outside any dispatch mode") from None


def _has_out_parameter(function: Callable[..., Any]) -> bool:
    if isinstance(function, Op):
        function = function.function
    try:
        return "out" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


class _Method(functools.partial[Any]):
    """A fused function bound to an instance."""

    func: "Fused"

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        return self.func.explain(*self.args, *args, **kwargs)


class Fused(_Callable):
    """A function that runs as one kernel. `fuse` makes these."""

    __module__ = "anystride"

    def __init__(self, function: Callable[..., Any], rounding: Rounding, tuning: Tuning) -> None:
        bind = _Method if isinstance(function, FunctionType | Fused) else None
        super().__init__(function, rounding, tuning, bind)
        self.rounding = rounding
        self.tuning = tuning
        if isinstance(function, FunctionType) and function.__code__.co_varnames[:1] == ("self",):
            self.__class__ = _FusedInClass

    def __set_name__(self, owner: type, name: str) -> None:
        if isinstance(self.function, FunctionType | Fused):
            self.__class__ = _FusedInClass

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A decorated function has lost its name to this object, so only the name can be pickled.
        name = vars(self).get("__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Fused, (self.function, self.rounding, self.tuning))

    def __repr__(self) -> str:
        return f"<fused {self.function!r}>"


class _FusedInClass(Fused):
    """Only these show the compiler a `__get__`: 2.11 fails on an instance attribute with one."""


class Op(_Callable):
    """One of the package's own functions, such as `add`. Each takes `out=` and has `explain`."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        super().__init__(function, "fused", Tuning(), None)
        self.__name__ = self.__qualname__ = self._op_name = name
        self.__module__ = "anystride"
        self.__doc__ = function.__doc__ or f"Elementwise `{name}`, as in PyTorch. Takes `out=`."

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<anystride.{self.__name__}>"


def _is_compiling() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def _call(self: _Callable, /, *args: Any, **kwargs: Any) -> Any:
    if not _is_compiling():
        return _core.Dispatcher.__call__(self, *args, **kwargs)
    from ._torch import unfused

    return unfused.call(self, args, kwargs)


def _get(self: _Callable, instance: object, owner: type | None = None) -> Any:
    if not _is_compiling():
        return _core.Dispatcher.__get__(self, instance, owner)
    return self if instance is None else functools.partial(_call, self, instance)


# Python calls through the C slots. `torch.compile` looks these up by name, and inlines them.
for _class in (Fused, Op):
    _core.add_beside_slot(_class, "__call__", _call)
_core.add_beside_slot(_FusedInClass, "__get__", _get)


@overload
def fuse(
    function: Callable[..., Any], *, rounding: Rounding = ..., tuning: Tuning | None = ...
) -> Fused: ...
@overload
def fuse(
    *, rounding: Rounding = ..., tuning: Tuning | None = ...
) -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(
    function: Callable[..., Any] | None = None,
    *,
    rounding: Rounding = "fused",
    tuning: Tuning | None = None,
) -> Any:
    """Makes one kernel of a function written in PyTorch, NumPy, CuPy or anystride.

    The result gives what `function` would, or raises. It also takes `out=`, and has `explain`.
    With `rounding="fused"`, narrow floats stay in float32 between ops; with `"eager"`, each op
    rounds to its dtype, as unfused code does.
    """
    if function is None:
        return functools.partial(fuse, rounding=rounding, tuning=tuning)
    return Fused(function, rounding, tuning or Tuning())

"""A generous survey of the user's code and data that a call can reach by name.

Guards prove what a function reads, and give up at the first thing that they cannot prove. This
looks past such things, and finds what tracing has to beware of.
"""

import dis
import functools
import gc
import re
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _core
from ._core import Kind
from ._errors import FusionError
from ._kinds import COMPUTED_AT_ONCE

_LIBRARIES = {"anystride", "cupy", "cupyx", "numpy", "scipy", "torch", *sys.stdlib_module_names}
_REFLECTION = {"__dict__", "attrgetter", "getattr", "vars"}
_USED_UNNAMED = {
    *("__call__", "__getattr__", "__getitem__", "__iter__"),
    *("forward", "_buffers", "_forward_hooks", "_modules", "_parameters"),
}
_MAX_FUNCTIONS = 64
"""Nearest first. By names alone, one method of a model leads to all of its framework."""
_ARRAY_CLASSES = {"Parameter", "Tensor", "ndarray"}
_PERCENT_FORMAT = re.compile(r"%[-(.\d]*[a-z]")
_ATOMS = {bool, bytes, complex, float, int, str, type(None)}


class _Habits(NamedTuple):
    names: frozenset[str]
    tests_identity: bool
    exact_type_test: str
    """Where the code compares `type(x)` with an array class, if it does."""


@functools.lru_cache(maxsize=1024)
def _habits_of(code: CodeType) -> _Habits:
    inner = [_habits_of(c) for c in code.co_consts if isinstance(c, CodeType)]
    tests_identity, previous, line = "id" in code.co_names, "", 0
    names = set(code.co_names)
    if any(type(text) is str and _PERCENT_FORMAT.search(text) for text in code.co_consts):
        names.add("format")
    starts = dict(dis.findlinestarts(code))
    on_line: dict[int, set[str]] = {}
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        tests_identity |= instruction.opname == "IS_OP" and previous != "LOAD_CONST"
        previous = instruction.opname
        if previous.startswith("FORMAT_"):
            names.add("format")
        if instruction.opcode in dis.hasname and (
            instruction.argval != "type" or previous == "LOAD_GLOBAL"
        ):
            on_line.setdefault(line, set()).add(instruction.argval)
    places = [
        f'File "{code.co_filename}", line {line}, in {code.co_name}'
        for line, used in on_line.items()
        if "type" in used and used & _ARRAY_CLASSES and "isinstance" not in used
    ]
    return _Habits(
        frozenset(names).union(*(habits.names for habits in inner)),
        tests_identity or any(habits.tests_identity for habits in inner),
        max([*places, *(habits.exact_type_test for habits in inner)], default=""),
    )


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


class Reach:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.names = set(_USED_UNNAMED)
        """The globals and attributes that the code mentions."""
        self.arrays: list[Any] = []
        """NumPy's and CuPy's."""
        self.tensors: list[Any] = []
        self._habits: list[_Habits] = []
        self._legacy_type = ""
        self._seen: dict[int, Any] = {}
        self._namespaces: list[Any] = []

        pending = list(roots)
        while pending:
            for value in pending:  # Grows meanwhile.
                if type(value) not in _ATOMS and id(value) not in self._seen:
                    self._seen[id(value)] = value
                    pending += self._visit(value)
            members = (value for space in self._namespaces for value in self._named_in(space))
            pending = [v for v in members if type(v) not in _ATOMS and id(v) not in self._seen]

    def _named_in(self, space: Any) -> Iterable[Any]:
        is_instance = type(space) is dict and "__spec__" not in space
        if is_instance and self.names & _REFLECTION:
            return list(space.values())
        return [space[name] for name in space.keys() & self.names]

    def _visit(self, value: Any) -> Iterable[Any]:
        """Gives what is reached from `value` under no name, and notes its namespaces."""
        cls, kind = type(value), _core.kind_of(value)
        if kind in COMPUTED_AT_ONCE:
            self.arrays.append(value)
        if kind == Kind.torch:
            self.tensors.append(value)
        if kind != Kind.other or issubclass(cls, _core.Proxy):
            return ()
        if cls is FunctionType:
            return self._visit_function(value)
        if cls.__name__ == "tensortype":
            self._legacy_type = value.__name__
        if value is sys.modules:
            return ()
        if issubclass(cls, type):
            if _is_library(getattr(value, "__module__", "")):
                return ()
            self._namespaces.append(vars(value))
            return value.__bases__
        space = getattr(value, "__dict__", None) if cls.__dictoffset__ else None
        if type(space) is not dict:
            return [cls, *gc.get_referents(value), *(value.values() if cls is dict else ())]
        self._namespaces.append(space)
        if issubclass(cls, ModuleType):
            return ()
        return [item for item in gc.get_referents(value) if item is not space]

    def _visit_function(self, function: FunctionType) -> Iterable[Any]:
        if len(self._habits) < _MAX_FUNCTIONS and not _is_library(
            function.__globals__.get("__name__")
        ):
            self._habits.append(_habits_of(function.__code__))
            self.names |= self._habits[-1].names
            self._namespaces.append(vars(function))
            found = [function.__globals__.get(name) for name in self._habits[-1].names]
            return [*found, function.__closure__, function.__defaults__, function.__kwdefaults__]
        return [getattr(function, "__wrapped__", None)]

    @property
    def tests_identity(self) -> bool:
        return any(habits.tests_identity for habits in self._habits)

    @property
    def uses_numpy(self) -> bool:
        return bool(self.arrays) or "from_numpy" in self.names

    def check_type_tests(self) -> None:
        """Refuses the tests of a type that a proxy cannot answer as its array would."""
        for habits in self._habits:
            if habits.exact_type_test:
                raise FusionError(
                    "type: cannot be fused, because it would give the class of a traced array. "
                    f"Use isinstance.\n  {habits.exact_type_test}"
                )
        # Its check is in C++, and would read a proxy's memory as a tensor's.
        if self._legacy_type and "isinstance" in self.names:
            raise FusionError(
                f"isinstance: cannot be fused with torch.{self._legacy_type}. Use x.dtype."
            )

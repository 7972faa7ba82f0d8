"""Finds all the state that a call can read, or why it cannot be found.

A path such as `self.config.eps` is followed exactly. The object at its end *escapes*: the code may
do anything with it. So an escaped container is guarded whole, an escaped callable is inspected as
if called, and an escaped object is guarded on each attribute name that any of the code mentions
outside a path. Whatever these rules do not cover makes the function retrace on each call.
"""

import builtins
import functools
import inspect
import sys
from collections.abc import Sequence
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

from . import _core
from ._bytecode import Path, Step, attributes_of, summarise
from ._core import Check, Fetch, Kind
from ._kinds import COMPUTED_AT_ONCE, has_own_methods, is_singleton, loaded
from ._probe import ProbeBuilder, Unguardable, is_container
from ._reach import Reach
from ._trusted import is_trusted

_MISSING = object()
_MUTATORS = {
    *("append", "clear", "extend", "insert", "move_to_end", "pop", "popitem", "remove", "reverse"),
    *("setdefault", "sort", "update", "__setitem__", "__delitem__"),
}
_FUNCTION_TYPES = (FunctionType, MethodType, functools.partial, _core.Dispatcher)
_PLAIN_DESCRIPTORS = (
    *(*_FUNCTION_TYPES, staticmethod, classmethod),
    *(MemberDescriptorType, type(vars(Step)["key"])),
)
_HARMLESS_METHODS = {
    *("__call__", "__init__", "__new__", "__post_init__", "__repr__", "__str__", "__dir__"),
    *("__getstate__", "__setstate__", "__reduce__", "__setattr__", "__delattr__", "__del__"),
    *("__annotate_func__", "__init_subclass__", "__class_getitem__"),
}
_MODULE_STORES = ("_parameters", "_buffers", "_modules")
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks")
_TORCH_SETTINGS_READERS = ("finfo", "get_default_dtype", "is_grad_enabled")


def _is_module(value: object) -> bool:
    return isinstance(value, loaded("torch.nn", "Module"))


def _is_plain_number(value: object) -> bool:
    return type(value) in (int, float, complex) or is_singleton(value)


def _own_classes(value: object) -> list[type]:
    """The classes of an object, less those whose methods read only what is guarded anyway."""
    known = (object, *(loaded("torch.nn", name) for name in ("Module", "Sequential", "ModuleList")))
    return [cls for cls in type(value).__mro__ if cls not in known]


class _Inspection:
    def __init__(self, probe: ProbeBuilder, formats: bool) -> None:
        self.probe = probe
        self.formats = formats
        self.loose: set[str] = set()
        self.escaped: set[int] = set()
        self.objects: list[int] = []
        self.mutable: list[int] = []
        self.stores_items = False

    def finish(self) -> None:
        followed: set[tuple[int, str]] = set()
        while pending := {(s, name) for s in self.objects for name in self.loose} - followed:
            followed |= pending
            for slot, name in sorted(pending):
                if self.has_own_attribute(slot, name):
                    self.follow(slot, (Step(True, name),))
        if self.loose:
            for slot in self.objects:
                self.guard_attribute_names(slot)
        self.probe.tell_apart(self.escaped)
        self.check_one_library()
        if self.mutable and (self.stores_items or self.loose & _MUTATORS):
            raise Unguardable(f"may change `{self.probe.names[self.mutable[0]]}`")

    def check_one_library(self) -> None:
        """A trace on NumPy's or CuPy's arrays does not watch PyTorch, which runs at once."""
        kinds = [_core.kind_of(value) for value in self.probe.values]
        if not any(kind in COMPUTED_AT_ONCE for kind in kinds):
            return
        readers = [loaded("torch", name) for name in _TORCH_SETTINGS_READERS]
        for name, value, kind in zip(self.probe.names, self.probe.values, kinds):
            if kind == Kind.torch or (callable(value) and any(value is f for f in readers)):
                raise Unguardable(f"reads PyTorch's `{name}` beside another library's arrays")

    def guard_attribute_names(self, slot: int) -> None:
        """An attribute that is missing now may be read on a later call, by another branch."""
        probe, value = self.probe, self.probe.values[slot]
        if probe.check_of(slot) != Check.array and not isinstance(value, _FUNCTION_TYPES):
            stores = ("__dict__", *_MODULE_STORES) if _is_module(value) else ("__dict__",)
            for store in filter(functools.partial(hasattr, value), stores):
                probe.keys(probe.attribute(slot, store))

    def has_own_attribute(self, slot: int, name: str) -> bool:
        value = self.probe.values[slot]
        spaces = [getattr(value, "__dict__", {})]
        if self.probe.check_of(slot) != Check.array:
            spaces += map(vars, _own_classes(value))
        if _is_module(value):
            spaces += (getattr(value, store) for store in _MODULE_STORES)
        return any(name in space for space in spaces)

    def follow(self, slot: int, steps: tuple[Step, ...]) -> None:
        for position, step in enumerate(steps):
            found = (
                self.attribute(slot, step.key) if step.is_attribute else self.item(slot, step.key)
            )
            if found is None:
                self.loose |= attributes_of(steps[position:])
                return
            slot = found
        self.escape(slot)

    def item(self, slot: int, key: Any) -> int | None:
        container = self.probe.values[slot]
        if is_container(container):
            keys = container if isinstance(container, dict) else range(len(container))
            if key in keys:
                return self.probe.item(slot, key)
        self.escape(slot)
        return None

    def attribute(self, slot: int, key: str) -> int | None:
        """The attribute's slot, or None if all that it can give is guarded in another way."""
        probe, value = self.probe, self.probe.values[slot]
        name = f"{probe.names[slot]}.{key}"
        is_plain = probe.check_of(slot) in (Check.number, Check.equal) or is_singleton(value)
        if is_plain or is_trusted(value) or is_container(value):
            self.escape(slot)
            return None
        if probe.check_of(slot) == Check.array and hasattr(type(value), key):
            return None
        if not isinstance(type(value).__getattribute__, WrapperDescriptorType):
            raise Unguardable(f"reads `{name}` through __getattribute__")

        found = inspect.getattr_static(value, key, _MISSING)
        if found is _MISSING:
            return self.module_member(slot, key, name)
        if type(found) is property and not isinstance(value, type):
            member = probe.attribute(probe.constant(type(value), name), key, name)
            self.call(probe.attribute(member, "fget", name), [slot], {})
            return None
        if hasattr(type(found), "__get__") and not (
            isinstance(found, _PLAIN_DESCRIPTORS) or is_trusted(found)
        ):
            raise Unguardable(f"reads `{name}`, which is computed")
        return probe.attribute(slot, key)

    def module_member(self, slot: int, key: str, name: str) -> int:
        value = self.probe.values[slot]
        if _is_module(value) and all("__getattr__" not in vars(c) for c in _own_classes(value)):
            for store in _MODULE_STORES:
                if key in getattr(value, store):
                    return self.probe.item(self.probe.attribute(slot, store), key, name)
        raise Unguardable(f"reads `{name}`, which is computed or missing")

    def escape(self, slot: int) -> None:
        if slot in self.escaped:
            return
        self.escaped.add(slot)
        probe, value = self.probe, self.probe.values[slot]
        if probe.check_of(slot) == Check.array:
            self.objects.append(slot)
        elif is_container(value):
            if not isinstance(value, tuple):
                self.mutable.append(slot)
            elif has_own_methods(type(value)):
                raise Unguardable(f"uses `{probe.names[slot]}`, which has methods of its own")
            self.escape_all(probe.items(slot).values())
        elif _core.kind_of(value) == Kind.number and not _is_plain_number(value):
            raise Unguardable(f"uses `{probe.names[slot]}`, a number of a class of its own")
        elif isinstance(value, ModuleType | type) and not is_trusted(value):
            raise Unguardable(f"uses `{probe.names[slot]}`, which may have any effect")
        elif probe.check_of(slot) == Check.type:
            self.escape_object(slot)

    def escape_all(self, slots: Any) -> None:
        for slot in slots:
            self.escape(slot)

    def escape_object(self, slot: int) -> None:
        probe, value = self.probe, self.probe.values[slot]
        if isinstance(value, (loaded("torch.nn", "Sequential"), loaded("torch.nn", "ModuleList"))):
            self.escape_all(probe.items(probe.attribute(slot, "_modules")).values())
        if not isinstance(value, _FUNCTION_TYPES):
            if self.formats and not _is_module(value):
                raise Unguardable(f"may make text of `{probe.names[slot]}`")
            for cls in _own_classes(value):
                probe.size(probe.attribute(probe.constant(cls, cls.__name__), "__dict__"))
                for key, member in vars(cls).items():
                    if key.startswith("__") and key not in _HARMLESS_METHODS and callable(member):
                        raise Unguardable(f"uses `{probe.names[slot]}`, which may have any effect")
        self.objects.append(slot)
        if callable(value):
            self.call(slot, [], {})

    def call(self, slot: int, positional: Sequence[int], keywords: dict[str, int]) -> None:
        """Inspects a callable, given the slots of those of its first arguments that are known."""
        probe, value = self.probe, self.probe.values[slot]
        name = probe.names[slot]
        if is_trusted(value):
            self.escape_all([*positional, *keywords.values()])
        elif isinstance(value, FunctionType):
            self.call_function(slot, positional, keywords)
        elif isinstance(value, MethodType):
            owner = probe.attribute(slot, "__self__", "self")
            self.call(probe.attribute(slot, "__func__", name), [owner, *positional], keywords)
        elif isinstance(value, _core.Dispatcher):
            self.call(probe.attribute(slot, "function", name), positional, keywords)
        elif isinstance(value, functools.partial):
            first = probe.items(probe.attribute(slot, "args")).values()
            named = probe.items(probe.attribute(slot, "keywords"))
            self.call(probe.attribute(slot, "func", name), [*first, *positional], named | keywords)
        elif _is_module(value) and type(value).__call__ is loaded("torch.nn", "Module").__call__:
            self.call_module(slot, positional, keywords)
        elif isinstance(inspect.getattr_static(type(value), "__call__", None), FunctionType):
            self.call(probe.attribute(slot, "__call__", name), positional, keywords)
        else:
            raise Unguardable(f"calls `{name}`, which may have any effect")

    def call_module(self, slot: int, positional: Sequence[int], keywords: dict[str, int]) -> None:
        probe, name = self.probe, self.probe.names[slot]
        everyone = vars(sys.modules["torch.nn.modules.module"])
        for hooks in _MODULE_HOOKS:
            shared = probe.constant(everyone[f"_global{hooks}"], hooks)
            if probe.items(probe.attribute(slot, hooks)) or probe.items(shared):
                raise Unguardable(f"calls the module `{name}`, which has hooks")
        if not isinstance(probe.values[slot], loaded("torch.nn", "ModuleList")):
            self.call(probe.attribute(slot, "forward"), positional, keywords)

    def call_function(self, slot: int, positional: Sequence[int], keywords: dict[str, int]) -> None:
        probe, function = self.probe, self.probe.values[slot]
        code = function.__code__
        probe.add(Fetch.code, slot, None, code, code.co_name)
        if self.call_without_grad(slot, positional, keywords):
            return
        summary = summarise(code)
        if summary.effect:
            raise Unguardable(summary.effect)
        for name in summary.assigned.intersection(code.co_freevars):
            raise Unguardable(f"sets the closure variable `{name}`")
        self.loose |= summary.loose_attributes
        self.stores_items |= summary.stores_items

        parameters = code.co_varnames[
            code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount
        ]
        known = dict(zip(code.co_varnames[: code.co_argcount], positional))
        known |= {name: given for name, given in keywords.items() if name in parameters}
        known = {name: given for name, given in known.items() if name not in summary.assigned}
        for name, given in known.items():
            probe.names[given] = name
        self.escape_all(s for s in (*positional, *keywords.values()) if s not in known.values())
        if function.__defaults__:
            self.escape(probe.attribute(slot, "__defaults__", "a default"))
        if function.__kwdefaults__:
            self.escape_all(probe.items(probe.attribute(slot, "__kwdefaults__")).values())

        for path in dict.fromkeys(summary.paths):
            root = self.root_of(slot, path, known)
            if root is None:
                self.loose |= attributes_of(path.steps)
            else:
                self.follow(root, path.steps)

    def root_of(self, slot: int, path: Path, known: dict[str, int]) -> int | None:
        function = self.probe.values[slot]
        if path.is_global:
            value = function.__globals__.get(path.name, vars(builtins).get(path.name, _MISSING))
            if value is _MISSING:
                raise Unguardable(f"reads `{path.name}`, which is not defined")
            return self.probe.add(Fetch.variable, slot, path.name, value, path.name)
        if path.name in function.__code__.co_freevars:
            return self.cell(slot, path.name)
        return known.get(path.name)

    def cell(self, slot: int, name: str) -> int:
        function = self.probe.values[slot]
        index = function.__code__.co_freevars.index(name)
        try:
            value = function.__closure__[index].cell_contents
        except ValueError:
            raise Unguardable(f"reads `{name}`, which is not defined") from None
        return self.probe.add(Fetch.cell, slot, index, value, name)

    def call_without_grad(
        self, slot: int, positional: Sequence[int], keywords: dict[str, int]
    ) -> bool:
        """Looks through the wrapper that the decorator `@torch.no_grad()` makes."""
        function = self.probe.values[slot]
        in_torch = function.__globals__.get("__name__") == "torch.utils._contextlib"
        if not in_torch or not {"ctx_factory", "func"} <= set(function.__code__.co_freevars):
            return False
        factory = self.cell(slot, "ctx_factory")
        context = getattr(self.probe.values[factory], "__self__", None)
        if not isinstance(context, loaded("torch", "no_grad")):
            return False
        self.probe.attribute(factory, "__self__")
        self.call(self.cell(slot, "func"), positional, keywords)
        return True


def inspect_call(given: list[Any], keywords: tuple[str, ...]) -> tuple[list[Any], str, bool, bool]:
    """The steps of a probe, any reason to retrace on each call, and the function's `Habits`.

    `given` is the function, then its positional arguments, then those named by `keywords`.
    """
    reach = Reach(given)
    reach.check_type_tests()
    probe = ProbeBuilder(given)
    first_keyword = len(given) - len(keywords)
    named = dict(zip(keywords, range(first_keyword, len(given))))
    try:
        inspection = _Inspection(probe, formats=bool(reach.names & {"format", "str"}))
        inspection.call(0, range(1, first_keyword), named)
        inspection.finish()
    except Unguardable as reason:
        steps = [(Fetch.given, 0, None, Check.type, type(x)) for x in given]
        return steps, f"it {reason}", reach.tests_identity, reach.uses_numpy
    return probe.steps, "", reach.tests_identity, False

"""Builds the steps by which C++ checks, on each call, that what a function reads is the same."""

from collections import OrderedDict
from types import CodeType, MethodType, ModuleType
from typing import Any

from ._core import Check, Fetch, Kind, kind_of
from ._kinds import ARRAY_KINDS, COMPUTED_AT_ONCE, is_constant, is_named_tuple, is_singleton
from ._trusted import is_trusted

MAX_STEPS = 256
"""Past this many, checking the steps costs about as much as tracing again."""

_PROXIED_DEPTH = 4
"""How far into nested arguments arrays become proxies."""


class Unguardable(Exception):
    """The function must be traced on each call. The message completes "because it ..."."""


def is_container(value: object) -> bool:
    return type(value) in (tuple, list, dict, OrderedDict) or is_named_tuple(type(value))


def _check_for(value: Any) -> tuple[Check, Any]:
    kind = kind_of(value)
    if kind in ARRAY_KINDS:
        return Check.array, type(value)
    if is_singleton(value) or isinstance(value, ModuleType | CodeType | type) or is_trusted(value):
        return Check.same, value
    if kind != Kind.other:
        return Check.number, type(value)
    return (Check.equal, value) if is_constant(value) else (Check.type, type(value))


class ProbeBuilder:
    """Each step fills one slot. The first are the function and its arguments."""

    def __init__(self, given: list[Any]) -> None:
        self.values = list(given)
        self.names = ["the function", *(f"argument {i}" for i in range(len(given) - 1))]
        self.steps = [(Fetch.given, 0, None, *_check_for(value)) for value in given]
        self._slots: dict[tuple[Fetch, int, Any], int] = {}
        self._depths = dict.fromkeys(range(1, len(given)), 0)

    def check_of(self, slot: int) -> Check:
        return self.steps[slot][3]

    def add(self, fetch: Fetch, parent: int, key: Any, value: Any, name: str) -> int:
        identity = (fetch, parent, id(key) if fetch == Fetch.constant else key)
        if identity in self._slots:
            return self._slots[identity]
        slot = len(self.steps)
        if slot >= MAX_STEPS:
            raise Unguardable("reads too much state to check")
        depth = self._depths.get(parent, _PROXIED_DEPTH)
        if (
            fetch == Fetch.item
            and depth < _PROXIED_DEPTH
            and type(self.values[parent]) is not OrderedDict
        ):
            self._depths[slot] = depth + 1
        elif kind_of(value) in COMPUTED_AT_ONCE:
            raise Unguardable(f"reads the array `{name}`, on which its library computes at once")
        structural = fetch in (Fetch.length, Fetch.keys)
        check = (Check.equal, value) if structural else _check_for(value)
        if check[0] == Check.type and not is_container(value):
            # Each object is inspected once, which also ends the walk of a recursive function.
            slot = next((i for i, known in enumerate(self.values) if known is value), slot)
            if slot < len(self.steps):
                check = (Check.slot, slot)
        self.steps.append((fetch, parent, key, *check))
        self.values.append(value)
        self.names.append(name)
        self._slots[identity] = slot
        return slot

    def constant(self, value: Any, name: str) -> int:
        return self.add(Fetch.constant, 0, value, value, name)

    def attribute(self, slot: int, key: str, name: str | None = None) -> int:
        value = getattr(self.values[slot], key)
        return self.add(Fetch.attribute, slot, key, value, name or f"{self.names[slot]}.{key}")

    def item(self, slot: int, key: Any, name: str | None = None) -> int:
        value = self.values[slot][key]
        return self.add(Fetch.item, slot, key, value, name or f"{self.names[slot]}[{key!r}]")

    def keys(self, slot: int) -> Any:
        """Guards and gives a container's keys or indices."""
        container, name = self.values[slot], self.names[slot]
        if isinstance(container, dict) and container:
            keys: Any = tuple(container)
            if not all(type(key) is int or is_constant(key) for key in keys):
                raise Unguardable(f"reads `{name}`, whose keys are not constants")
            self.add(Fetch.keys, slot, None, keys, name)
        else:
            keys = range(len(container))
            self.size(slot)
        return keys

    def size(self, slot: int) -> None:
        self.add(Fetch.length, slot, None, len(self.values[slot]), self.names[slot])

    def tell_apart(self, slots: set[int]) -> None:
        """Guards which of these hold one object, since `is` and `==` can tell."""
        by_type: dict[type, list[int]] = {}
        for slot in slots:
            if self.check_of(slot) == Check.type:
                by_type.setdefault(type(self.values[slot]), []).append(slot)
        for cls, alike in by_type.items():
            for slot in alike if len(alike) > 1 and cls not in (tuple, MethodType) else ():
                self.steps[slot] = (*self.steps[slot][:3], Check.object, cls)

    def items(self, slot: int) -> dict[Any, int]:
        """Guards a whole container, and gives the slot of each item."""
        return {key: self.item(slot, key) for key in self.keys(slot)}

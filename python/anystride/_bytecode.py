"""What a function's bytecode can read and change."""

import dis
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_CONSTANT_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_LOCAL_STORES = {"STORE_FAST", "STORE_DEREF", "DELETE_FAST", "DELETE_DEREF"}
_CALLS = {"CALL", "PRECALL", "CALL_FUNCTION"}
_ITEM_STORES = {
    *("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"),
    *("INPLACE_ADD", "INPLACE_MULTIPLY", "INPLACE_OR", "+=", "*=", "|="),
}
_EFFECTS = {
    "STORE_ATTR": "sets the attribute `{}`",
    "DELETE_ATTR": "deletes the attribute `{}`",
    "STORE_GLOBAL": "sets the global `{}`",
    "DELETE_GLOBAL": "deletes the global `{}`",
    "IMPORT_NAME": "imports `{}`",
    "LOAD_NAME": "looks up `{}` by name",
    "LOAD_BUILD_CLASS": "defines a class",
}


class Step(NamedTuple):
    """`.key` or `[key]`."""

    is_attribute: bool
    key: Any


class Path(NamedTuple):
    """A variable, and the attributes and constant items that are read straight from it."""

    is_global: bool
    name: str
    steps: tuple[Step, ...]


@dataclass
class Summary:
    """Covers a function and those that it defines."""

    paths: list[Path] = field(default_factory=list)
    loose_attributes: set[str] = field(default_factory=set)
    """Attributes read from something that is not a path."""
    assigned: set[str] = field(default_factory=set)
    stores_items: bool = False
    effect: str = ""


class _Instruction(NamedTuple):
    name: str
    argument: Any
    is_jump_target: bool


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    """Evens out the differences between versions of Python."""
    target = False
    for instruction in dis.get_instructions(code):
        name, argument = instruction.opname, instruction.argval
        target |= instruction.is_jump_target
        if name == "EXTENDED_ARG":
            continue
        if name == "BINARY_OP":
            name = "BINARY_SUBSCR" if instruction.argrepr == "[]" else instruction.argrepr
        if "_FAST" in name:
            kinds = [word for word in name.split("_") if word in ("LOAD", "STORE", "DELETE")]
            for kind, variable in zip(kinds, argument if len(kinds) == 2 else [argument]):
                # A fast load of a cell only builds a closure.
                is_cell = kind == "LOAD" and variable in code.co_cellvars + code.co_freevars
                yield _Instruction("LOAD_CLOSURE" if is_cell else f"{kind}_FAST", variable, target)
        else:
            yield _Instruction(name, argument, target)
        target = False


def _steps_from(instructions: list[_Instruction], position: int) -> tuple[list[Step], int]:
    steps = []
    while not (first := instructions[position]).is_jump_target:
        if first.name in _ATTRIBUTE_LOADS:
            steps.append(Step(True, first.argument))
            position += 1
        elif (
            first.name in _CONSTANT_LOADS
            and type(first.argument) in (int, str)
            and instructions[position + 1].name == "BINARY_SUBSCR"
            and not instructions[position + 1].is_jump_target
        ):
            steps.append(Step(False, first.argument))
            position += 2
        else:
            break
    return steps, position


@functools.lru_cache(maxsize=1024)
def summarise(code: CodeType) -> Summary:
    summary = Summary()
    instructions = list(_instructions(code))
    position = 0
    while position < len(instructions):
        name, argument, _ = instructions[position]
        position += 1
        if name in ("LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF"):
            steps, position = _steps_from(instructions, position)
            summary.paths.append(Path(name == "LOAD_GLOBAL", argument, tuple(steps)))
        elif name in _ATTRIBUTE_LOADS:
            summary.loose_attributes.add(argument)
        elif name in _LOCAL_STORES:
            summary.assigned.add(argument)
        elif name in _ITEM_STORES:
            summary.stores_items = True
        elif name in _EFFECTS:
            summary.effect = summary.effect or _EFFECTS[name].format(argument)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _include_inner(summary, constant)
    return summary


def _include_inner(summary: Summary, code: CodeType) -> None:
    inner = summarise(code)
    for path in inner.paths:
        if path.is_global or path.name in code.co_freevars:
            summary.paths.append(path)
        else:
            summary.loose_attributes |= attributes_of(path.steps)
    summary.loose_attributes |= inner.loose_attributes
    summary.assigned |= inner.assigned.intersection(code.co_freevars)
    summary.stores_items |= inner.stores_items
    summary.effect = summary.effect or inner.effect


def attributes_of(steps: tuple[Step, ...]) -> set[str]:
    return {step.key for step in steps if step.is_attribute}


@functools.lru_cache(maxsize=1024)
def is_type_test(code: CodeType, offset: int) -> bool:
    """Whether the instruction calls `isinstance`, matches a class or reads `__class__`."""
    if code.co_name == "__instancecheck__":
        return True
    depths: list[int] = []  # Of the stack, above where each pending `isinstance` was loaded.
    at_targets: dict[int, list[int]] = {}
    found = False
    for instruction in dis.get_instructions(code):
        if instruction.offset > offset:
            break
        name = instruction.opname
        depths = at_targets.get(instruction.offset, depths)
        if name == "LOAD_GLOBAL" and instruction.argval == "isinstance":
            depths = [*depths, 0]
        if instruction.opcode in dis.hasjrel + dis.hasjabs:
            at_targets[instruction.argval] = _after(instruction, depths, jump=True)
        depths = _after(instruction, depths, jump=False)
        found = name in _CALLS and bool(depths) and depths[-1] <= (2 if name == "PRECALL" else 1)
        if found and name != "PRECALL":
            depths.pop()
        found |= name == "MATCH_CLASS" or (name, instruction.argval) == ("LOAD_ATTR", "__class__")
    return found


def _after(instruction: dis.Instruction, depths: list[int], jump: bool) -> list[int]:
    effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=jump)
    return [depth + effect for depth in depths]

"""Time over the floor: the bytes that must move, at the device's streaming rate."""

from collections.abc import Iterable, Sequence

from .cases import Case
from .check import Reference
from .contestants import Contestant
from .machine import Machine
from .results import Results, Row


def measure(machine: Machine, case: Case, contestants: Sequence[Contestant]) -> Row:
    """Checks and times each contestant on the same arrays."""
    row = Row.of(case)
    with row.attempt("set-up"):
        make_arguments = machine.argument_maker(case)
        sets = [make_arguments()]
        reference = Reference(machine.xp, case.op, sets[0])
        bytes_moved = reference.bytes_moved
        sets += [make_arguments() for _ in range(machine.sets_to_rotate(bytes_moved) - 1)]
        floor = bytes_moved / machine.streaming_rate
        row.details |= {"bytes": bytes_moved, "floor µs": floor * 1e6}

        for contestant in contestants:
            if (op := contestant.op_of(case)) is None:
                row.skipped.append(contestant.name)
                continue
            with row.attempt(contestant.name, may_fail=contestant.is_peer):
                function = contestant.prepare(op)
                if not contestant.is_peer:
                    reference.check(function)
                row.figures[contestant.name] = machine.seconds(function, sets) / floor

    peers = [row.figures[c.name] for c in contestants if c.is_peer and c.name in row.figures]
    if peers and contestants[0].name in row.figures:
        row.figures["/ best peer"] = row.figures[contestants[0].name] / min(peers)
    return row


def throughput(
    machine: Machine, cases: Iterable[Case], contestants: Sequence[Contestant]
) -> Results:
    rows = [measure(machine, case, contestants) for case in cases]
    rate = f"{machine.streaming_rate / 1e9:.0f} GB/s"
    return Results(f"Time over the floor, at {rate} on {machine.name}", rows, notes=["floor µs"])

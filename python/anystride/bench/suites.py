"""The suites of `anystride bench`: which cases and peers its options choose for each."""

import argparse
from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import Any

from rich.console import Console
from rich.progress import track

from . import conv_command
from .calls import call_cases, calls
from .cases import Case, elementwise_cases
from .compiles import first_calls, kernels_for_random_shapes
from .contestants import OTHER_LIBRARIES, Contestant, ablations, other_library, ours, peer
from .expressions import expression_cases, numexpr_peer
from .machine import Machine, find_machine
from .results import Results
from .throughput import throughput
from .variants import expressible, random_permutations, redrawn, scaled

SUITES = {
    "elementwise": "time over the floor, beside the peers (the default)",
    "permutations": "the same, for random permutations",
    "ablation": "the same, with each of our techniques off in turn",
    "expressions": "the same, for formulas on NumPy's arrays, beside NumPy and numexpr",
    "convolutions": "time of fused convolutions, beside the peers",
    "calls": "wall time of small calls",
    "sweep": "wall time of every op, dtype and layout family over eager's, worst first",
    "first-call": "time to compile, cold and from the disk cache",
    "shapes": "kernels compiled for 200 random shapes",
    "models": "PyTorch models, with accelerate() and without",
    "training": "fused functions, forward and backward, beside the peers",
}
_QUICK_CPU_SHARE = 1 / 4
_CPU_MODEL_SHARE = 1 / 128


def _selected(cases: Iterable[Any], options: argparse.Namespace) -> list[Any]:
    selected = [
        case
        for case in cases
        if (not options.group or case.group in options.group)
        and (not options.case or any(text in case.name for text in options.case))
        and not any(text in case.name for text in options.skip)
    ]
    if not selected:
        raise ValueError("no case matches --group, --case and --skip")
    return selected


def _scale(suite: str, machine: Machine, options: argparse.Namespace) -> float:
    if options.scale:
        return options.scale
    if suite == "shapes" or (suite == "first-call" and machine.device == "cpu"):
        return 1  # Their arrays are never touched.
    quick_on_cpu = options.quick and machine.device == "cpu"
    return machine.full_scale * (_QUICK_CPU_SHARE if quick_on_cpu else 1)


def _cases(suite: str, machine: Machine, options: argparse.Namespace) -> Iterable[Case]:
    """The selected cases, behind a progress bar."""
    xp = machine.xp
    if suite == "calls":
        cases = _selected(expressible(xp, call_cases(xp)), options)
    elif suite == "permutations":
        cases = _selected(random_permutations(xp, options.seed or 0), options)
    else:
        cases = _selected(expressible(xp, elementwise_cases(xp)), options)
        if options.seed is not None:
            cases = [redrawn(xp, case, options.seed) for case in cases]
    if suite != "calls":
        cases = [scaled(case, _scale(suite, machine, options)) for case in cases]
    return _tracked(cases, suite)


def _tracked(cases: list[Case], suite: str) -> Iterable[Case]:
    # Refreshing from a thread would take the interpreter's lock in the middle of a timing.
    return track(cases, suite, auto_refresh=False, transient=True, console=Console(stderr=True))


def _workload(suite: str, options: argparse.Namespace) -> tuple[Machine, Iterable[Case]]:
    machine = find_machine(options.device, options.library)
    return machine, _cases(suite, machine, options)


def _peer_names(options: argparse.Namespace, usual: Sequence[str]) -> Sequence[str]:
    if options.peers is not None:
        return options.peers
    return ["eager"] if options.quick else usual


def _peers(
    machine: Machine, options: argparse.Namespace, others: Container[str] = ()
) -> list[Contestant]:
    """`others` are the other libraries that the suite can time."""
    names = _peer_names(options, machine.xp.PEERS)
    return [(other_library if name in others else peer)(name, machine) for name in names]


def _convolutions(machine: Machine, options: argparse.Namespace) -> Results:
    layers = conv_command.suite_layers(machine, options, _scale("convolutions", machine, options))
    from .convolutions import convolutions  # Imports PyTorch.

    peers = _peer_names(options, ["eager", "compile"])
    fused = ["cudnn"] if machine.device == "cuda" else []
    return convolutions(machine, _selected(layers, options), [*peers, *fused])


def _expressions(machine: Machine, options: argparse.Namespace) -> Results:
    if machine.uses_torch:
        raise ValueError("the suite 'expressions' needs --library numpy")
    names = _peer_names(options, ["eager", "numexpr"])
    peers = [numexpr_peer() if name == "numexpr" else peer(name, machine) for name in names]
    scale = _scale("expressions", machine, options)
    cases = [scaled(case, scale) for case in _selected(expression_cases(), options)]
    return throughput(machine, _tracked(cases, "expressions"), [ours(), *peers])


def _run_torch_suite(suite: str, machine: Machine, options: argparse.Namespace) -> Results:
    if not machine.uses_torch:
        raise ValueError(f"the suite '{suite}' needs PyTorch")
    from .models import MODELS, models
    from .sweep import sweep, sweep_cases
    from .training import CASES, training

    if suite == "sweep":
        scale, dtypes_an_op = _scale(suite, machine, options), 1 if options.quick else None
        cases = sweep_cases(machine, options.seed or 0, scale, dtypes_an_op)
        return sweep(machine, _tracked(_selected(cases, options), suite))
    if suite == "training":
        cases = [scaled(c, _scale(suite, machine, options)) for c in _selected(CASES, options)]
        return training(machine, cases, _peers(machine, options))
    scale = options.scale or (1 if machine.device == "cuda" else _CPU_MODEL_SHARE)
    return models(machine, _selected(MODELS, options), scale)


def run_suite(suite: str, machine: Machine, options: argparse.Namespace) -> Results:
    if suite in ("models", "sweep", "training"):
        return _run_torch_suite(suite, machine, options)
    if suite == "convolutions":
        return _convolutions(machine, options)
    if suite == "expressions":
        return _expressions(machine, options)
    if suite == "first-call":
        return first_calls(machine, partial(_workload, suite, options), options.arch)
    cases = _cases(suite, machine, options)
    if suite == "shapes":
        return kernels_for_random_shapes(machine, cases, options.seed or 0, options.arch)
    if suite == "ablation":
        if machine.device == "cpu":
            raise ValueError("the ablation needs a GPU: its techniques are those of GPU kernels")
        return throughput(machine, cases, [ours(), *ablations()])
    if suite == "calls":
        return calls(machine, cases, _peers(machine, options))
    return throughput(machine, cases, [ours(), *_peers(machine, options, OTHER_LIBRARIES)])

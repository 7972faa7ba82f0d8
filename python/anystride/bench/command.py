"""`anystride bench`: its options, and which suite they run."""

import argparse
import json
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from anystride import _core

from . import conv_command, numpy_dialect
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


def _suite(name: str) -> str:
    if name not in SUITES:
        raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(SUITES)}")
    return name


def _share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    suites = "; ".join(f"{name}: {purpose}" for name, purpose in SUITES.items())
    peers = ["eager", "compile", "dynamic", "numexpr", *OTHER_LIBRARIES]
    add("suites", nargs="*", type=_suite, metavar="SUITE", help=suites)
    add("--quick", action="store_true", help="under a minute: eager is the only peer")
    add("--group", nargs="+", default=[], help="such as dense, permute or few-channel")
    add("--case", nargs="+", default=[], metavar="TEXT", help="only cases with this in their name")
    add("--skip", nargs="+", default=[], metavar="TEXT", help="no cases with this in their name")
    add("--peers", nargs="*", choices=peers, help="the first three, by default")
    add("--seed", type=int, help="redraw each case's sizes and dtypes, or the permutations")
    add("--scale", type=_share, help="share of the full number of elements, such as 0.01")
    add("--device", choices=["cpu", "cuda"], help="the best one, by default")
    add("--arch", help="for first-call and shapes, the GPU to compile for, such as gfx942")
    add("--library", choices=["torch", "numpy"], help="PyTorch where it is installed, by default")
    conv_command.add_format_arguments(parser)
    add("--json", type=Path, metavar="FILE", help="write every figure here too")
    add("--chart", type=Path, metavar="FILE", help="draw the figures here, as SVG or PNG")
    add("--from-json", type=Path, metavar="FILE", help="run nothing, and chart this earlier run")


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
    if machine.xp is not numpy_dialect:
        raise ValueError("the suite 'expressions' needs --library numpy")
    names = _peer_names(options, ["eager", "numexpr"])
    peers = [numexpr_peer() if name == "numexpr" else peer(name, machine) for name in names]
    scale = _scale("expressions", machine, options)
    cases = [scaled(case, scale) for case in _selected(expression_cases(), options)]
    return throughput(machine, _tracked(cases, "expressions"), [ours(), *peers])


def _run_torch_suite(suite: str, machine: Machine, options: argparse.Namespace) -> Results:
    if "compile" not in machine.xp.PEERS:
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


def _run_suite(suite: str, machine: Machine, options: argparse.Namespace) -> Results:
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


def _chart_drawer(file: Path) -> Callable[[dict[str, Any]], None]:
    try:
        from .chart import draw
    except ImportError as error:
        raise RuntimeError(f"--chart needs `pip install anystride[chart]` ({error})") from None
    return partial(draw, file=file)


def _chart_earlier_run(options: argparse.Namespace) -> None:
    if not options.chart:
        raise ValueError("--from-json needs --chart")
    try:
        _chart_drawer(options.chart)(json.loads(options.from_json.read_text()))
    except (KeyError, TypeError):
        raise ValueError(f"{options.from_json} is not a file that --json wrote") from None


def run(options: argparse.Namespace, console: Console) -> int:
    """The exit status: 1 if anystride failed a case, or got one wrong."""
    if options.from_json:
        _chart_earlier_run(options)
        return 0
    draw = options.chart and _chart_drawer(options.chart)
    library = options.library or ("numpy" if "expressions" in options.suites else None)
    machine = find_machine(options.device, library)
    about = {"anystride": _core.version(), "library": machine.xp.NAME, "device": machine.name}
    console.print("anystride {anystride} beside {library}".format(**about), highlight=False)
    done: dict[str, Results] = {}
    for suite in options.suites or ["elementwise"]:
        done[suite] = _run_suite(suite, machine, options)
        console.print()
        done[suite].show(console)
        # After each suite, so that an interrupted run keeps what it has.
        suites = {name: results.to_json() for name, results in done.items()}
        record = {**about, "seed": options.seed, "scale": options.scale, "suites": suites}
        if options.json:
            options.json.write_text(json.dumps(record, indent=1) + "\n")
        if draw:
            draw(record)
    return int(any(row.failed for results in done.values() for row in results.rows))

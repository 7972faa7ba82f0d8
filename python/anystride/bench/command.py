"""`anystride bench`: its options, and the table, JSON and chart that a run gives."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from anystride import _core

from . import conv_command
from .contestants import OTHER_LIBRARIES
from .machine import find_machine
from .results import Results
from .suites import SUITES, run_suite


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
        done[suite] = run_suite(suite, machine, options)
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

"""The command line: `anystride info | bench | conv | cache`."""

import argparse
import sys
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.filesize import decimal

from . import _core
from .bench import command as bench
from .bench import conv_command as conv

_PIPED_WIDTH = 160


def _found_or_why_not(find: Callable[[], list[str]]) -> list[str]:
    try:
        return find()
    except RuntimeError as error:
        return [f"none: {error}"]


def _gpus() -> list[str]:
    return [
        f"{gpu.device}, {gpu.name}, {gpu.arch}, {gpu.multiprocessors} multiprocessors"
        for gpu in _core.gpu_info()
    ]


def _compiler(arch: str) -> list[str]:
    compiler = _core.compiler_info(arch)
    return [f"{compiler.name}, {compiler.library}"]


def _cache_status() -> str:
    cache = _core.cache_info()
    if cache.directory is None:
        return "off: set ANYSTRIDE_CACHE_DIR to keep kernels between runs"
    if cache.untrusted:
        return f"{cache.directory} is not used: it must be a folder that only you can write to"
    size = f"{decimal(cache.bytes)} of {decimal(cache.capacity)}"
    return f"{cache.directory}, {cache.entries} kernels, {size}"


def _info(options: argparse.Namespace) -> int:
    cpu = _core.cpu_info()
    facts = {
        "anystride": [_core.version()],
        "CPU": [f"{cpu.instruction_set}, {cpu.threads} threads"],
        "GPU": _found_or_why_not(_gpus),
        "compiler": [
            *_found_or_why_not(lambda: _compiler("sm_90")),
            *_found_or_why_not(lambda: _compiler("gfx942")),
        ],
        "cache": [_cache_status()],
    }
    for label, lines in facts.items():
        for line in lines:
            print(f"{label:<10}{line}")
    return 0


def _cache(options: argparse.Namespace) -> int:
    if options.action == "clear":
        _core.clear_cache()
    print(_cache_status())
    return 0


def _bench(options: argparse.Namespace) -> int:
    width = None if sys.stdout.isatty() else _PIPED_WIDTH
    return bench.run(options, Console(width=width, highlight=False))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "anystride", description="Elementwise tensor work at memory speed."
    )
    parser.add_argument("--version", action="version", version=_core.version())
    commands = parser.add_subparsers(required=True, dest="command")

    def add_command(
        name: str, run: Callable[[argparse.Namespace], int], purpose: str
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(run=run)
        return command

    add_command("info", _info, "show the devices, the compiler and the cache")
    bench.add_arguments(add_command("bench", _bench, "check and time anystride beside its peers"))
    conv.add_arguments(add_command("conv", conv.run, "check and time one convolution"))
    cache = add_command("cache", _cache, "show or clear the disk cache of compiled kernels")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (OSError, RuntimeError, ValueError) as error:
        print(f"anystride {options.command}: {error}", file=sys.stderr)
        return 1

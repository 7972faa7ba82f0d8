"""What `explain` returns."""

from dataclasses import dataclass, field

from . import _core


@dataclass(frozen=True)
class Kernel:
    """One launch. The CPU compiles nothing, so there `source` and `binary` are empty."""

    family: str
    source: str = field(repr=False)
    binary: bytes = field(repr=False)


@dataclass(frozen=True, repr=False)
class Report:
    """What a call would run. Print it to see how each operand is accessed, and why."""

    text: str
    kernels: tuple[Kernel, ...]
    bytes_moved: int
    temporary_bytes: int
    retrace_reason: str | None
    """Why the Python function runs on each call. None if its trace is cached."""

    @property
    def source(self) -> str:
        """The source of all the kernels."""
        return "\n".join(kernel.source for kernel in self.kernels if kernel.source)

    @property
    def binary(self) -> bytes:
        """The machine code of the only kernel."""
        if len(self.kernels) != 1:
            raise ValueError(f"the call has {len(self.kernels)} kernels; use kernels[i].binary")
        return self.kernels[0].binary

    def __repr__(self) -> str:
        return self.text


def make_report(report: _core.Report, retrace_reason: str) -> Report:
    text = report.text.rstrip()
    if retrace_reason:
        text += f"\nThe function is retraced on each call, because {retrace_reason}."
    kernels = tuple(Kernel(*fields) for fields in report.kernels)
    return Report(text, kernels, report.bytes_moved, report.temporary_bytes, retrace_reason or None)

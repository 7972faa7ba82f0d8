"""The error for code that cannot be fused, and where in the user's code it is."""

import linecache
import sys
from types import FrameType
from typing import NoReturn

from ._core import note_refusal

_LIBRARIES = ("anystride._", "torch.", "numpy.", "cupy.", "cupyx.")


class FusionError(RuntimeError):
    """A function does something that one elementwise kernel cannot. Nothing was written."""

    __module__ = "anystride"


class Diversion(BaseException):
    """Ends an attempt to fuse a call that `_torch.diverted` must make. Users never see it."""


def _user_line() -> str:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not f"{frame.f_globals.get('__name__')}.".startswith(_LIBRARIES):
            path, line = frame.f_code.co_filename, frame.f_lineno
            text = linecache.getline(path, line).strip()
            return f'\n  File "{path}", line {line}, in {frame.f_code.co_name}\n    {text}'.rstrip()
        frame = frame.f_back
    return ""


def refuse(message: str) -> NoReturn:
    message += _user_line()
    note_refusal(message)
    raise FusionError(message)


def refuse_op(name: str, reason: str = "it is not among the pointwise ops and views") -> NoReturn:
    refuse(
        f"{name}: cannot be fused, because {reason}. Split the function here: compute this "
        "outside ax.fuse, and pass its result as an argument."
    )


def refuse_value(name: str) -> NoReturn:
    refuse_op(name, "it needs an array's values, which do not exist until the kernel has run")

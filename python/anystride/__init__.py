"""Elementwise tensor work at memory speed, for any layout and any mix of dtypes.

PyTorch, NumPy or CuPy arrays go in, and the same kind come out. Every pointwise op is here under
PyTorch's name (`add`, `gelu`, `where`), and `fuse` makes one kernel of a whole function.
"""

from typing import TYPE_CHECKING

from . import _conversions, _core, _pointwise
from ._conv import Conv2d
from ._errors import FusionError
from ._fused import Fused, Op, Tuning, fuse
from ._report import Kernel, Report

__version__ = _core.version()

cast = Op("cast", _conversions.cast)
contiguous = Op("contiguous", _conversions.contiguous)
copy = Op("copy", _conversions.copy)
fill = Op("fill", _conversions.fill)
bitcast = Op("bitcast", _conversions.bitcast)
to_nchwc = Op("to_nchwc", _conversions.to_nchwc)
from_nchwc = Op("from_nchwc", _conversions.from_nchwc)

globals().update({name: Op(name, function) for name, function in _pointwise.FUNCTIONS.items()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Op: ...


__all__ = ["Conv2d", "Fused", "FusionError", "Kernel", "Op", "Report", "Tuning", "fuse"]
__all__ += [name for name, value in globals().items() if isinstance(value, Op)]

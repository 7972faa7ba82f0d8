"""Runs PyTorch code with `accelerate()` off and on."""

import torch

from anystride.torch import accelerate
from anystride.torch._checks import identical


def outcome(function):
    try:
        return function()
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        return type(error), str(error)


def compare(function, device):
    """Checks `function` on against off, and gives the number of calls that were taken."""
    expected = outcome(function)
    with accelerate(device=device, min_elements=0) as acceleration:
        result = outcome(function)
    if isinstance(expected, torch.Tensor):
        if expected.is_complex():
            result, expected = (torch.view_as_real(x.resolve_conj()) for x in (result, expected))
        assert identical(result, expected)
    else:
        assert result == expected
    return acceleration.report().taken

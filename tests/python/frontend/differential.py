"""Compares a fused function with the same function undecorated."""

import numpy as np
import torch

import anystride as ax


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def is_array(value):
    return isinstance(value, torch.Tensor | np.ndarray)


def strides_that_matter(array):
    strides = array.stride() if isinstance(array, torch.Tensor) else array.strides
    return [] if 0 in array.shape else [s for s, n in zip(strides, array.shape) if n > 1]


def shares_memory(a, b):
    if 0 in a.shape or 0 in b.shape:
        return False
    if isinstance(a, np.ndarray):
        return np.shares_memory(a, b)
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def is_dense(array):
    pairs = sorted(zip(strides_that_matter(array), [n for n in array.shape if n > 1]))
    expected = 1 if isinstance(array, torch.Tensor) else array.itemsize
    for stride, extent in pairs:
        if stride != expected:
            return False
        expected *= extent
    return True


def fills_its_memory(array):
    if isinstance(array, np.ndarray):
        return array.base is None
    return is_dense(array) and array.nbytes == array.untyped_storage().nbytes()


def sharing(array, results):
    return [is_array(other) and shares_memory(array, other) for other in leaves(results)]


def assert_same_values(got, expected, tolerance=None):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if isinstance(got, torch.Tensor):
        if got.dtype.is_floating_point and got.element_size() == 1:
            got, expected = got.float(), expected.float()
        torch.testing.assert_close(got, expected, equal_nan=True, rtol=tolerance, atol=tolerance)
    elif got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected)
    else:
        limit = (2e-3 if got.itemsize == 2 else 1e-5) if tolerance is None else tolerance
        np.testing.assert_allclose(got, expected, rtol=limit, atol=limit)


def check(function, make_arguments, *, fused=None, tolerance=None, strides=True):
    """Values, dtypes, strides, aliasing and writes agree, on a first call and on a second."""
    fused = fused or ax.fuse(function, rounding="eager")
    for seed in range(2):
        torch.manual_seed(seed)
        theirs = make_arguments()
        torch.manual_seed(seed)
        ours = make_arguments()
        expected, got = function(*theirs), fused(*ours)
        inputs = [pair for pair in zip(leaves(ours), leaves(theirs)) if is_array(pair[0])]
        for mine, other in inputs:
            assert_same_values(mine, other, tolerance)
        for result, wanted in zip(leaves(got), leaves(expected), strict=True):
            assert type(result) is type(wanted)
            if isinstance(wanted, np.generic):
                result, wanted = np.asarray(result), np.asarray(wanted)
            if not is_array(wanted):
                assert result == wanted
                continue
            assert_same_values(result, wanted, tolerance)
            aliases = [shares_memory(wanted, other) for _, other in inputs]
            assert [shares_memory(result, mine) for mine, _ in inputs] == aliases
            if strides and (any(aliases) or is_dense(wanted)):
                assert strides_that_matter(result) == strides_that_matter(wanted)
        for base, wanted in zip(leaves(got), leaves(expected)):
            if is_array(wanted) and fills_its_memory(wanted):
                assert sharing(base, got) == sharing(wanted, expected)
    return fused

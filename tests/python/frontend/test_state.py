"""A cached trace never goes stale, and a function that needs no new trace gets none."""

import enum
import functools
import math
import sys
from collections import namedtuple
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM

import anystride as ax

X = torch.tensor([1.0, -2.0, 3.0])
SCALE = 2.0


def python_calls(work):
    """The names of the Python functions that `work` calls."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(None)
    return names[1:]


def assert_follows(function, changes, cached=True):
    fused = ax.fuse(function)
    for change in (lambda: None, *changes):
        change()
        for _ in range(2):
            torch.testing.assert_close(fused(X), function(X))
    assert (fused.explain(X).retrace_reason is None) == cached


def test_a_warm_call_runs_no_python_for_new_numbers_shapes_or_dtypes():
    fused = ax.fuse(lambda x, beta, step: x * (1 - beta**step) if step > 0 else x)
    other, out = torch.ones(2, 5).half(), torch.empty(3)
    fused(X, 0.9, 1), ax.neg(other), ax.add(X, 1, out=out)
    assert python_calls(lambda: (fused(other, 0.5, 7), ax.add(X, 5, out=out))) == []
    assert fused(other, 0.5, 2)[0, 0] == 0.75
    assert fused(X, 0.5, 0) is X


def test_numbers_that_are_forced_get_a_trace_each():
    function = lambda x, n, s: (x[:n] * math.sqrt(s), isinstance(s, float), s + n, int(s))
    fused = ax.fuse(function)
    for n, s in [(1, 4.0), (2, 4.0), (2, 9.0), (2, 9), (1, 4.0), (1, -0.0), (1, 0.0)]:
        torch.testing.assert_close(fused(X, n, s), function(X, n, s))


def test_python_numbers_keep_their_precision():
    assert ax.fuse(lambda x, a: x * ((a + 1e-12) - a) * 1e12)(X, 1.0)[0] == pytest.approx(1, 1e-3)


def test_globals_are_live(monkeypatch):
    change = lambda value: lambda: monkeypatch.setitem(globals(), "SCALE", value)
    assert_follows(lambda x: x * SCALE, [change(3.0), change(4), change(X), change(X * 2)])


def test_closures_and_called_functions_are_live():
    inner, weight = torch.relu, torch.ones(3)

    def rebind():
        nonlocal inner
        inner = functools.partial(lambda k, x: x * k, 3)

    assert_follows(lambda x: inner(x) * (weight + 1), [rebind, lambda: weight.mul_(5)])


def test_attributes_are_live_by_any_route():
    class Config:
        bias = 1.0

        @property
        def doubled(self):
            return self.scale * 2

    config = Config()
    config.scale = 2.0
    read = lambda settings: settings.scale + settings.bias
    changes = [lambda: setattr(config, "scale", 5.0), lambda: setattr(Config, "bias", 7.0)]
    assert_follows(lambda x: x * read(config) + config.doubled, changes)
    assert_follows(lambda x: x * getattr(config, "sca" + "le"), changes, cached=False)


def test_an_attribute_that_appears_later_is_live():
    class Config:
        scaled = False

    config = Config()
    apply = lambda x, settings: x * settings.scale if settings.scaled else x
    changes = [lambda k=k: vars(config).update(scaled=True, scale=k) for k in (2, 3)]
    assert_follows(lambda x: apply(x, config), changes)


def test_containers_are_live():
    group, factors = {"lr": 0.1, "unused": object()}, [2, 3]
    changes = [lambda: group.update(lr=0.5), lambda: factors.append(4), factors.reverse]
    assert_follows(lambda x: sum(x**k for k in factors) * group["lr"], changes)


def test_equal_state_that_can_be_told_apart_is_live():
    state = SimpleNamespace(steps=range(0, 1, 2), table={1: None})
    assert_follows(lambda x: x * state.steps.step, [lambda: vars(state).update(steps=range(1))])
    change = lambda: vars(state).update(table={True: None})
    assert_follows(lambda x: (x > 0) * max(state.table), [change])


def test_an_object_that_is_made_text_is_live():
    class Stage:
        name = "a"

        def __repr__(self):
            return self.name

    stage = Stage()
    function = lambda x: x * len("%r" % stage)  # noqa: UP031
    assert_follows(function, [lambda: setattr(stage, "name", "abc")], cached=False)


def test_an_attribute_of_a_tensor_is_live():
    weight = torch.ones(3)
    weight.scale = 2.0
    assert_follows(lambda x: x * weight * weight.scale, [lambda: setattr(weight, "scale", 3.0)])


def test_a_module_is_live():
    act = nn.LeakyReLU(0.1)
    assert_follows(lambda x: act(x), [lambda: setattr(act, "negative_slope", 0.5)])
    hook = lambda: act.register_forward_hook(lambda module, args, y: y * 2)
    assert_follows(lambda x: act(x), [hook], cached=False)


def test_layers_share_one_trace_of_a_method():
    class Layer(nn.Module):
        def __init__(self, value):
            super().__init__()
            self.register_buffer("weight", torch.full((3,), value))

        @ax.fuse
        def forward(self, x):
            return x * self.weight

    first, second = Layer(2.0), Layer(3.0)
    assert torch.equal(first(X), X * 2)
    assert "forward" not in python_calls(lambda: second(X))
    assert torch.equal(second(X), X * 3)
    assert second.forward.explain(X).retrace_reason is None


def test_side_effects_keep_happening():
    log, state = [], SimpleNamespace(step=0, total=torch.zeros(3))

    @ax.fuse
    def function(x, rate):
        log.append(rate)
        state.step += 1
        state.total += x
        return x * state.step

    assert [function(X, 0.5)[0] for _ in range(3)] == [1, 2, 3]
    assert [type(rate) for rate in log] == [float] * 3
    assert torch.equal(state.total, X * 3)
    assert "sets the attribute `step`" in str(function.explain(X, 0.5))


def test_an_array_that_would_outlive_the_trace_is_refused():
    kept = []
    with pytest.raises(ax.FusionError, match="keeps a traced array"):
        ax.fuse(lambda x: kept.append(x + 1))(X)
    with pytest.raises(ax.FusionError, match="another call"):
        kept[0] + 1


def test_what_was_read_of_a_layout_keys_the_trace():
    fused = ax.fuse(lambda x: (x + 1) * x.shape[0] * (2 if (x + 1).dtype == torch.half else 1))
    inputs = [torch.zeros(2), torch.zeros(3), torch.zeros(3).half(), torch.zeros(2)]
    assert [fused(x)[0] for x in inputs] == [2, 3, 6, 2]


def test_the_default_dtype_keys_the_trace():
    integers = torch.arange(3)
    assert ax.div(integers, 2).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert ax.div(integers, 2).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_axis_of_one_has_one_chunk_whatever_was_traced_before():
    fused = ax.fuse(lambda x: [part + 1 for part in (x * 2).chunk(2, -1)])
    assert [len(fused(torch.ones(n))) for n in (4, 1, 6, 1, 0, 2)] == [2, 1, 2, 1, 2, 2]
    other = torch.ones(3, 8)
    assert python_calls(lambda: fused(other)) == []


def test_a_defensive_copy_is_made_only_when_eager_code_makes_it():
    def doubled(x):
        y = x.float()
        return (y.clone() if y is x else y).mul_(2)

    fused = ax.fuse(doubled)
    for x in (X.half(), X.clone(), X.half()):
        assert (fused(x).tolist(), x.tolist()) == ([2, -4, 6], [1, -2, 3])


@pytest.mark.parametrize(
    ("setup", "factor", "change"),
    [
        ("C.k = property(lambda self: 2)", "c.k", "C.k = property(lambda self: 3)"),
        ("", "2 if c else 3", "C.__bool__ = lambda self: False"),
        ("", "2 if c is d else 3", "d = c"),
        ("c, d = [1], [1]", "2 if c is d else 3", "d = c"),
        ("c, d = (lambda: 0 for _ in 'cd')", "2 if c == d else 3", "d = c"),
        ("c.k = 2; C.__repr__ = lambda self: str(self.k)", "int(f'{c}')", "c.k = 3"),
        ("E = enum.Enum('E', {'a': [2]})", "E.a.value[0]", "E.a.value[0] = 3"),
        ("E = enum.Enum('E', 'a'); E.get = lambda self: K; e = E.a", "e.get()", "K = 3"),
        ("s = type('S', (float,), {})(); s.k = 2", "s.k", "s.k = 3"),
        ("N = namedtuple('N', 'a'); N.get = lambda self: K", "N(1).get()", "K = 3"),
        ("N = namedtuple('N', 'a'); N.__call__ = lambda self: K; n = N(1)", "n()", "K = 3"),
    ],
)
def test_state_is_live_behind_objects_that_look_constant(setup, factor, change):
    space = {"C": type("C", (), {}), "K": 2, "enum": enum, "namedtuple": namedtuple}
    exec(f"c, d = C(), C(); {setup}", space)
    function = eval(f"lambda x: x * ({factor})", space)
    fused, before = ax.fuse(function), function(X)
    assert torch.equal(fused(X), before)
    exec(change, space)
    assert torch.equal(fused(X), function(X))
    assert not torch.equal(fused(X), before)


def test_a_function_may_reach_into_a_large_model():
    sizes = {"hidden_size": 6, "intermediate_size": 8, "num_attention_heads": 3, "vocab_size": 4}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, **sizes)).requires_grad_(False)
    weight = lambda: model.get_input_embeddings().weight[0, :3]
    assert_follows(lambda x: x * weight() * model.config.hidden_size, [], cached=False)

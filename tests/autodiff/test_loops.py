"""Compiled loops and transposed layouts give the numbers of the plain graph."""

from functools import partial
from unittest.mock import patch

import autograd.numpy as np
import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc.autodiff import Derivatives, host, loops
from manifolds_nc.autodiff.codegen import compile_graph
from manifolds_nc.autodiff.loops import nests, source
from manifolds_nc.backend import tiny

N = 25


def fixed(*shape):
    return numpy.random.default_rng(shape).standard_normal(shape)


EDGES = numpy.random.default_rng(0).integers(-N, N, (2, N))
# Each takes arrays of shape (N, 3, 2) to another.
STEPS = [
    lambda x, y: x * y - 0.3,
    lambda x, y: np.tanh(x) / (2 + y**2),
    lambda x, y: np.logaddexp(x, 0.5) + np.log1p(y * y) - np.exp(-x * x),
    lambda x, y: np.where((x > 0.1) & ~(y > 0.2), x, np.maximum(y, 0.123)) + np.abs(x - 0.3),
    lambda x, y: x[EDGES[0]] - y[EDGES[1]],
    lambda x, y: x[:, [2, 0, 2]] + y[..., [1, 1]],
    lambda x, y: x[EDGES[0], EDGES[1] % 3][:, None] * y,
    lambda x, y: np.mean(x[EDGES], axis=0) + np.sum(y[fixed(N) > 0], axis=0),
    lambda x, y: x * np.sum(y, axis=1, keepdims=True) + np.sum(x * y, axis=(1, 2))[:, None, None],
    lambda x, y: x - np.mean(x * y, axis=0) + np.mean(y, axis=(0, 2))[:, None],
    lambda x, y: x * np.mean(y**2),
    lambda x, y: x @ (np.swapaxes(y, 1, 2) @ x) / 3,
    lambda x, y: fixed(N, 3, 3).astype(x.dtype) @ x + y @ fixed(2, 2).astype(x.dtype),
    lambda x, y: fixed(3, 3).astype(x.dtype) @ x + y[0] * x[:, :1],
    lambda x, y: np.einsum("nij,nkj,nkl->nil", x, y, x) / 6,
    lambda x, y: x * np.mean(1 / np.sqrt(1 + np.sum((x[:, None, :, 0] - y[:, :, 1]) ** 2, -1)), 0)[:, None, None],
    lambda x, y: (np.tanh(x[..., 0] @ x[..., 0].T) @ y[..., 1])[..., None] * x / N,
    lambda x, y: (y[..., 0].T @ np.tanh(x[..., 0] @ y[..., 1].T)).T[..., None] * x / N,
    lambda x, y: np.transpose(np.transpose(x, (2, 0, 1)) ** 2 + y[..., 0], (1, 2, 0)),
    lambda x, y: np.reshape(np.reshape(x, (N, 6)) * fixed(6).astype(x.dtype), x.shape) + np.sin(y),
    lambda x, y: np.linalg.solve(x @ np.swapaxes(x, 1, 2) + np.eye(3, dtype=x.dtype), y),
    lambda x, y: x * np.linalg.slogdet(np.swapaxes(y, 1, 2) @ y + np.eye(2, dtype=x.dtype))[1][:, None, None],
]
PROGRAMS = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=4)


def programs(steps, dtype):
    """Those of the gradient and of the Hessian product."""

    def cost(*values):
        for step, i, j in steps:
            values += (step(values[-1 - i % len(values)], values[-1 - j % len(values)]),)
        return np.sum(values[-1] * fixed(N, 3, 2).astype(dtype)) + np.mean(values[-2] * values[-3])

    derivatives, found = Derivatives(cost), []
    derivatives.compile = lambda *program: found.append(program) or compile_graph(*program)
    derivatives.evaluate(*fixed(2, N, 3, 2).astype(dtype))
    derivatives.hessian(*fixed(2, N, 3, 2).astype(dtype))
    return found


@numpy.errstate(over="ignore")
def assert_equal_forms(steps, dtype, compile):
    gradient, hessian = programs(steps, dtype)
    x, y, *directions = fixed(4, N, 3, 2).astype(dtype)
    expected = [*compile_graph(*gradient)(x, y), *compile_graph(*hessian)(x, y)(*directions)]
    for a, b in zip([*compile(*gradient)(x, y), *compile(*hessian)(x, y)(*directions)], expected, strict=True):
        assert numpy.shape(a) == numpy.shape(b) and a.dtype == b.dtype
        assert_allclose(a, b, rtol=0, atol=numpy.finfo(dtype).eps ** 0.6 * (1 + abs(b).max()))


@settings(max_examples=100)
@given(PROGRAMS, st.sampled_from("dddf"))
def test_transposed_layouts(steps, dtype):
    with patch.object(host, "_LARGE", 2 * N), patch.object(tiny, "MANY", N):
        assert_equal_forms(steps, dtype, host.compile_for_host)


def fused(*program, gain=0):
    with patch.object(nests, "LARGE", N), patch.object(loops, "_GAIN", gain), patch.object(host, "_LARGE", 2 * N):
        return host.compile_for_host(*loops.fuse(*program))


@settings(max_examples=60)
@given(PROGRAMS, st.sampled_from("dddf"), st.sampled_from([0, loops._GAIN]))
def test_the_source_of_loops_run_as_plain_python(steps, dtype, gain):
    compiled = source._compile
    with patch.object(source, "_compile", lambda text: compiled(text).py_func):
        assert_equal_forms(steps, dtype, partial(fused, gain=gain))


@pytest.mark.parametrize("dtype", "df")
def test_compiled_loops(dtype):
    def cost(x, y):
        return np.sum(STEPS[3](STEPS[2](x, y), y)) + np.sum(np.sum(x[EDGES[0]] * y[EDGES[1]], axis=1)[:20] ** 2)

    derivatives, (x, y) = Derivatives(cost), fixed(2, N, 2).astype(dtype)
    expected = derivatives.evaluate(x, y)
    for a, b in zip(fused(*derivatives.program)(x, y), expected, strict=True):
        assert a.dtype == dtype
        assert_allclose(a, b, rtol=0, atol=64 * numpy.finfo(dtype).eps * abs(b).max())


def test_indexing_that_stays_outside_the_loops(rng):
    (i, j), (x, v), scales = rng.integers(0, 2000, (2, 2000)), rng.standard_normal((2, 2000, 3)), fixed(2000, 3)
    derivatives = Derivatives(lambda x: np.sum(np.tanh(x[i] - x[j])) + np.sum((x * scales.astype(">f8")) ** 2))
    expected = [*derivatives.evaluate(x), *derivatives.hessian(x)(v)]
    derivatives.pace(10**9)
    for a, b in zip([*derivatives.evaluate(x), *derivatives.hessian(x)(v)], expected, strict=True):
        assert_allclose(a, b, atol=1e-13 * abs(b).max())


def test_a_long_run_turns_to_loops_at_the_same_step_every_time(monkeypatch):
    off = 1 - np.eye(50)
    problem = mnc.Problem(mnc.Oblique(3, 50), lambda X: np.sum(off / np.sqrt(3 - off - 2 * X.T @ X)) / 2)
    written, compiled = [], source._compile
    monkeypatch.setattr(source, "_compile", lambda text: written.append(text) or compiled(text))
    plain = mnc.solve(problem, seed=0)
    assert not written
    monkeypatch.setattr(loops, "break_even", lambda *program: 30)
    first, second = (mnc.solve(problem, seed=0, starts=2) for _ in range(2))
    assert written and first.converged and first.cost == pytest.approx(1055.182314726, abs=1e-6)
    assert all((a.point == b.point).all() for a, b in zip(first.runs, second.runs))
    costs = mnc.solve(problem, seed=0).history["cost"]
    assert (costs[:20] == plain.history["cost"][:20]).all() and costs[-1] == pytest.approx(plain.cost, rel=1e-13)


@pytest.mark.parametrize("solver", [mnc.LBFGS(), mnc.TrustRegions()], ids=repr)
def test_a_checkpoint_resumes_to_the_same_digits_after_the_turn(solver, monkeypatch, tmp_path):
    monkeypatch.setattr(loops, "break_even", lambda *program: 6)
    monkeypatch.setattr(source, "_compile", lambda text, compiled=source._compile: compiled(text).py_func)
    problem = mnc.Problem(mnc.Sphere(2100), lambda x: np.sum(np.exp(20 * x * fixed(2100)) / (2 + x)))
    whole = mnc.solve(problem, solver, seed=0, max_iterations=7)
    for limit in 5, 7:
        resumed = mnc.solve(problem, solver, seed=0, max_iterations=limit, checkpoint=tmp_path / "run")
    assert (resumed.point == whole.point).all()

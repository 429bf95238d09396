"""Costs that read state which changes, and autograd's own global state."""

from concurrent.futures import ThreadPoolExecutor

import autograd
import autograd.numpy as np
import pytest
from autograd.tracer import Box, trace_stack
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc.autodiff import Derivatives
from tests.shared import SOLVERS


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_callback_may_change_the_cost(solver, size, in_place):
    state = {"target": np.linspace(0, 1, size)}

    def callback(at):
        if at.iteration == 2 and in_place:
            state["target"] += 1
        elif at.iteration == 2:
            state["target"] = state["target"] + 1

    problem = mnc.Problem(mnc.Euclidean(size), lambda x: np.sum(np.cosh(x - state["target"])))
    result = mnc.solve(problem, solver, callback=callback, seed=0)
    assert result.converged
    assert_allclose(result.point, np.linspace(1, 2, size), atol=1e-6)


def test_a_cost_that_changes_at_every_step_follows_the_plain_loop():
    weight = [1.0]

    def cost(x):
        return np.sum(np.cosh(weight[0] * x))

    problem, x = mnc.Problem(mnc.Euclidean(2), cost), np.array([1.0, 2])
    options = {"start": x, "tol": 0, "max_iterations": 9, "callback": lambda at: weight.insert(0, 1 / at.iteration)}
    result = mnc.solve(problem, mnc.GradientDescent(0.1), **options)
    for k in range(9):
        weight[0] = 1 / max(k, 1)
        x = x - 0.1 * autograd.grad(cost)(x)
    assert_allclose(result.point, x, rtol=1e-13)


def test_random_numbers_are_not_frozen(rng):
    derivatives = Derivatives(lambda x: x @ rng.standard_normal(3))
    assert len({float(derivatives.evaluate(np.ones(3))[0]) for _ in range(8)}) == 8


def test_a_change_that_no_callback_announces_is_seen_at_the_answer():
    calls = []

    def cost(x):
        calls.append(None)
        return np.sum(np.cosh(x - (len(calls) > 2)))

    assert_allclose(mnc.solve(mnc.Problem(mnc.Euclidean(2), cost), seed=0).point, 1, atol=1e-7)


def test_each_solve_records_anew():
    target = np.zeros(2)
    problem = mnc.Problem(mnc.Euclidean(2), lambda x: np.sum((x - target) ** 2))
    mnc.solve(problem, seed=0)
    target += 3
    assert_allclose(mnc.solve(problem, seed=0).point, 3)


def test_autograd_is_left_as_it_was_after_an_exception():
    before = trace_stack.top, dict(Box.type_mappings)
    with pytest.raises(KeyError):
        mnc.solve(mnc.Problem(mnc.Sphere(2), lambda x: {}[np.sum(x).shape]))
    assert (trace_stack.top, Box.type_mappings) == before
    assert type(autograd.grad(lambda x: x * np.sign(x))(2.0)) in (np.float64, np.ndarray, float)


def test_threads_may_solve_at_once():
    def solve(c):
        cost = (lambda x: np.sum(np.cosh(x - c))) if c % 2 else (lambda x: np.sum((x - c) ** 2) if x[0] < 99 else 0)
        return mnc.solve(mnc.Problem(mnc.Euclidean(3), cost), mnc.TrustRegions(), seed=c).point

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(solve, range(12))), np.outer(range(12), np.ones(3)), atol=1e-7)

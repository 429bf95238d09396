import subprocess
import sys
import time

import autograd.numpy as np
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import manifolds_nc as mnc
from manifolds_nc import Status
from problems import instance
from tests.shared import SOLVERS, ray

RAY, U = mnc.Problem(mnc.Sphere(3), ray), np.ones(3) / np.sqrt(3)
SLOW = mnc.GradientDescent(1e-4)


def test_costs_are_in_the_users_sign():
    seen = []
    result = mnc.solve(mnc.Problem(mnc.Sphere(3), ray, maximize=True), start=U, callback=seen.append, keep_every=2)
    assert_allclose([result.history["cost"][0], result.cost], [2, 3])
    assert [state.iteration for state in seen] == list(range(1, result.iterations + 1))
    assert_allclose([ray(state.point) for state in seen], [state.cost for state in seen])
    assert_allclose([ray(x) for x in result.history["point"]], result.history["cost"][::2])
    assert np.all(np.diff(result.history["seconds"]) >= 0) and result.seconds >= result.history["seconds"][-1]
    assert result.certificate is None and repr(result).startswith("Result(CONVERGED, cost=3")


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_tol(solver):
    result = mnc.solve(RAY, solver, start=U, tol=1e-3)
    assert result.converged and result.gradient_norm <= 1e-3 < result.history["gradient_norm"][-2]
    assert mnc.solve(instance("brockett").problem(), solver, seed=0, tol=1e-11).converged
    assert mnc.solve(instance("rayleigh").problem(), solver, seed=0, tol=1e-30).status is Status.STALLED


@pytest.mark.parametrize("solver", [*SOLVERS, mnc.GradientDescent(0.1)], ids=repr)
@pytest.mark.parametrize("start", [U, [1, 0, 0]])
def test_tol_zero_runs_every_iteration(solver, start):
    result = mnc.solve(RAY, solver, start=start, tol=0, max_iterations=200)
    assert (result.status, result.iterations, result.converged) == (Status.COMPLETED, 200, False)
    assert_allclose(result.cost, 1)


def test_budgets():
    for count in (0, 3):
        result = mnc.solve(RAY, SLOW, start=U, max_iterations=count)
        assert (result.status, result.iterations) == (Status.MAX_ITERATIONS, count)
    assert mnc.solve(RAY, SLOW, max_time=0.01, callback=lambda _: time.sleep(0.004)).status is Status.MAX_TIME
    assert mnc.solve(RAY, start=[0, 1, 0], max_iterations=0).status is Status.MAX_ITERATIONS


def test_a_callback_stops_the_run_and_cannot_spoil_it():
    def callback(state):
        state.point[:] = 0
        return state.iteration == 4

    result = mnc.solve(RAY, SLOW, callback=callback, starts=3)
    assert (result.status, result.iterations, len(result.runs)) == (Status.STOPPED, 4, 1)
    assert RAY.manifold.contains(result.point)


def test_ctrl_c_keeps_the_last_point():
    def step(k):
        if k == 6:
            raise KeyboardInterrupt
        return 0.1

    result = mnc.solve(RAY, mnc.GradientDescent(step), start=U)
    assert (result.status, result.iterations) == (Status.STOPPED, 5)
    assert_array_equal(result.point, mnc.solve(RAY, mnc.GradientDescent(0.1), start=U, max_iterations=5).point)


def test_starts_find_the_better_minimum():
    problem = mnc.Problem(mnc.Euclidean(1), lambda x: (x**2 - 1) ** 2 + 0.3 * x)
    result = mnc.solve(problem, start=[1.0], starts=8, seed=0)
    assert len(result.runs) == 8 and result.runs[0].point > 0 > result.point
    assert_allclose(result.cost, min(run.cost for run in result.runs))


def test_a_seed_repeats_the_run_and_leaves_global_state():
    before = numpy.random.get_state()[1:3]
    a, b, c = (mnc.solve(instance("thomson").problem(), seed=seed, starts=2) for seed in (1, 1, 2))
    assert_array_equal(a.point, b.point)
    assert not np.allclose(a.point, c.point)
    numpy.testing.assert_equal(numpy.random.get_state()[1:3], before)


def test_only_the_progress_bar_prints(capsys):
    mnc.solve(RAY)
    assert capsys.readouterr() == ("", "")
    mnc.solve(RAY, progress=True)
    assert "cost=1," in capsys.readouterr().err


def test_the_bar_waits_two_seconds_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    mnc.solve(RAY, SLOW, max_iterations=3)
    assert not capsys.readouterr().err
    mnc.solve(RAY, SLOW, max_iterations=3, callback=lambda state: time.sleep(2.1 * (state.iteration == 1)))
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"tol": -1},
        {"tol": np.nan},
        {"starts": 0},
        {"max_iterations": 2.5},
        {"keep_every": 0},
        {"callback": 3},
        {"solver": mnc.LBFGS},
        {"device": "tpu"},
        {"dtype": int},
        {"relative_gap": 1e-3},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        mnc.solve(RAY, **options)


def test_import_loads_no_extras():
    heavy = {"matplotlib", "sklearn", "pymanopt", "numba", "cupy", "dask", "pandas", "tqdm"}
    script = f"import sys, manifolds_nc; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

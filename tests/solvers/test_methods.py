from dataclasses import dataclass

import autograd.numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc.solvers.lbfgs import Memory
from problems import CASES, instance, spheres
from tests.shared import SADDLE_LEAVERS, SOLVERS, ray

U = np.ones(3) / np.sqrt(3)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("solver", "size"), [*((solver, "small") for solver in SOLVERS), (None, "large")], ids=repr)
def test_known_optima(name, solver, size):
    case = instance(name, size)
    result = mnc.solve(case.problem(), solver, seed=1, starts=4 if "thomson" in name else 1)
    assert result.converged, result.message
    assert_allclose(result.cost, case.optimum, rtol=1e-10, atol=1e-12)


def test_thomson_with_32_charges():
    assert_allclose(mnc.solve(spheres.thomson(32).problem(), starts=8, seed=0).cost, 412.261274651, rtol=1e-11)


@pytest.mark.parametrize("move", ["retraction", "exp"])
@pytest.mark.parametrize("step", [0.1, lambda k: 0.3 / k])
def test_gradient_descent_is_the_textbook_loop(move, step):
    solver, x = mnc.GradientDescent(step, move), U
    result = mnc.solve(mnc.Problem(mnc.Sphere(3), ray), solver, start=U, tol=0, max_iterations=7)
    for k in range(1, 8):
        v = -(step(k) if callable(step) else step) * 2 * (np.arange(1, 4) - ray(x)) * x
        length = np.linalg.norm(v)
        x = np.cos(length) * x + np.sin(length) * v / length if move == "exp" else (x + v) / np.linalg.norm(x + v)
    assert_allclose(result.point, x, rtol=1e-13)


@pytest.mark.parametrize("step", [None, 0.01])
@pytest.mark.parametrize("seed", range(4))
def test_projected_descent_solves_non_negative_least_squares(step, seed):
    rng = np.random.default_rng(seed)
    A, b = rng.standard_normal((20, 8)), rng.standard_normal(20)
    problem = mnc.Problem(mnc.Euclidean(8), lambda x: np.sum((A @ x - b) ** 2))
    solver = mnc.GradientDescent(step, project=lambda x: np.maximum(x, 0))
    for start in (None, np.linalg.lstsq(A, b)[0]):
        result = mnc.solve(problem, solver, start=start, seed=seed)
        assert result.converged
        assert_allclose(result.point, scipy.optimize.nnls(A, b)[0], atol=1e-7)


@pytest.mark.parametrize("step", [None, 0.1])
def test_projected_descent_of_a_linear_cost(step):
    problem = mnc.Problem(mnc.Euclidean(3), lambda x: x @ U)
    result = mnc.solve(problem, mnc.GradientDescent(step, project=lambda x: x / max(1, np.linalg.norm(x))), seed=0)
    assert result.converged
    assert_allclose(result.point, -U, atol=1e-7)


def test_a_step_too_short_to_move_is_not_convergence():
    for project in (None, np.abs):
        solver = mnc.GradientDescent(1e-20, project=project)
        assert not mnc.solve(mnc.Problem(mnc.Sphere(3), ray), solver, start=U, max_iterations=20).converged


def test_a_step_that_diverges_leaves_the_last_good_point():
    result = mnc.solve(mnc.Problem(mnc.Euclidean(1), lambda x: x**4), mnc.GradientDescent(1.0), start=[2.0])
    assert result.status is mnc.Status.NON_FINITE
    assert np.isfinite(result.cost) and result.cost == result.history["cost"][-1]


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_a_preconditioner_removes_the_ill_conditioning(solver):
    weights = np.geomspace(1, 1e6, 200)
    problem = mnc.Problem(
        mnc.Euclidean(200), lambda x: weights @ np.cosh(x - 1), preconditioner=lambda x, v: v / weights
    )
    result = mnc.solve(problem, solver, seed=0)
    assert result.converged and result.evaluations < 120
    assert_allclose(result.point, 1, atol=1e-7)
    assert_allclose(mnc.Objective(problem, result.point)(result.point).precondition(weights), 1)


def test_compact_lbfgs_equals_the_dense_update(rng):
    at = mnc.Objective(mnc.Problem(mnc.Euclidean(6), lambda x: np.sum(np.sin(x))), np.ones(6))(rng.standard_normal(6))
    memory, pairs = Memory(3, at.flat_gradient), []
    for _ in range(8):
        s = rng.standard_normal(6)
        pairs.append((s, y := s * rng.uniform(1, 9, 6)))
        memory.remember(at, s, y, s @ y, 30.0)
        H = np.eye(6) * (s @ y) / (y @ y)
        for s, y in pairs[-3:]:
            V = np.eye(6) - np.outer(y, s) / (s @ y)
            H = V.T @ H @ V + np.outer(s, s) / (s @ y)
        assert_allclose(memory.newton(at), -H @ at.gradient)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
def test_rosenbrock(solver):
    problem = mnc.Problem(mnc.Euclidean(20), scipy.optimize.rosen, gradient=scipy.optimize.rosen_der)
    result = mnc.solve(problem, solver, start=np.zeros(20), seed=0)
    assert result.converged
    assert_allclose(result.point, 1, atol=1e-8)


@dataclass(frozen=True)
class HeavyBall(mnc.Solver):
    rate: float

    def init(self, objective, at):
        return objective.manifold.zero_vector(at.point)

    def step(self, objective, at, velocity):
        velocity = 0.9 * velocity - self.rate * at.gradient
        point = objective.manifold.retraction(at.point, velocity)
        return objective(point), objective.manifold.transport(at.point, point, velocity)


def test_a_users_solver_gets_the_loop():
    M = mnc.Product(x=mnc.Sphere(3), s=mnc.Positive(1))
    result = mnc.solve(mnc.Problem(M, lambda s, x: s * ray(x) + 4 / s), HeavyBall(0.02), seed=0)
    assert result.converged and len(result.history["cost"]) == result.iterations + 1
    assert_allclose(result.point["s"], 2, rtol=1e-7)


def test_a_step_may_end_the_run():
    class Three(mnc.Solver):
        def step(self, objective, at, state):
            if objective.iteration > 3:
                raise mnc.Stop(mnc.Status.COMPLETED, "Three will do.")
            return objective(objective.manifold.random_point(objective.rng)), state

    result = mnc.solve(mnc.Problem(mnc.Sphere(3), ray), Three())
    assert (result.status, result.iterations, result.message) == (mnc.Status.COMPLETED, 3, "Three will do.")


@pytest.mark.parametrize("options", [{"step": -1}, {"step": "big"}, {"move": "geodesic"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        mnc.GradientDescent(**options)


def test_trust_regions_follow_a_stiff_valley_under_a_large_constant_in_float32():
    problem = mnc.Problem(
        mnc.Euclidean(8), lambda x: 1e4 + 1e6 * np.sum((x[1:] - x[:-1] ** 2) ** 2) + np.sum((x - 1) ** 2)
    )
    assert_allclose(mnc.solve(problem, mnc.TrustRegions(), start=np.full(8, 0.3, "f"), seed=0).point, 1, atol=1e-3)

"""Every solver, with default settings, on the inputs that trip optimisers."""

import autograd.numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc import Status
from tests.shared import MANIFOLDS, SADDLE_LEAVERS, SOLVERS, USERS, flat, form, on, ray

LINE, SPHERE, U = mnc.Euclidean(1), mnc.Sphere(3), np.ones(3) / np.sqrt(3)
each = pytest.mark.parametrize("solver", SOLVERS, ids=repr)


def solved(manifold, cost, solver, start=None, **options):
    result = mnc.solve(mnc.Problem(manifold, cost, **options), solver, start=start, seed=0)
    assert result.converged, result.message
    return result


@each
@pytest.mark.parametrize(
    ("cost", "start", "answer"),
    [
        (lambda x: 10 * x - np.log(x), 0.5, 0.1),
        (lambda x: 1e9 * x - np.log(x), 1, 1e-9),
        (lambda x: np.exp(x - 60) - x, 0, 60),
        (lambda x: np.exp(x) - x, 50, 0),
        (lambda x: np.exp(x) - x - 1, 1e-6, 0),
        (lambda x: (x - 1e9) ** 2, 0, 1e9),
        (lambda x: (x - 1) ** 2, 1e12, 1),
        (lambda x: np.cosh(1e10 * x - 1), 3e-10, 1e-10),
        (lambda x: 1e150 * np.cosh(x - 1), 0, 1),
        (lambda x: 1e-200 * np.cosh(x - 1), 0, 1),
        (lambda x: 1e8 + np.cosh(x - 1) - 1e8, 0, 1),
        (lambda x: x**4, 1, 0),
    ],
)
def test_on_the_line(solver, cost, start, answer):
    assert_allclose(solved(LINE, cost, solver, [start]).point, answer, rtol=1e-6, atol=0 if answer else 1e-7)


@each
@pytest.mark.parametrize(
    ("manifold", "cost", "start"),
    [
        (SPHERE, ray, [1, 0, 0]),
        (SPHERE, lambda x: 3.0, U),
        (SPHERE, lambda x: x @ x, [0.6, 0.64, 0.48]),
        (LINE, lambda x: x**2, [0]),
        (LINE, lambda x: 0 * x, [5]),
        (mnc.Sphere(1), lambda x: x, [1]),
    ],
)
def test_nothing_to_do(solver, manifold, cost, start):
    result = solved(manifold, cost, solver, start)
    assert result.iterations == 0
    assert_allclose(result.point, start)


@each
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e12, 0), (1e-12, 0), (1, 1e12), (1, -1)])
@pytest.mark.parametrize("start", [U, [np.cos(1e-4), np.sin(1e-4), 0]])
def test_accuracy_is_free_of_scale(solver, factor, shift, start):
    assert_allclose(abs(solved(SPHERE, lambda x: factor * ray(x) + shift, solver, start).point), [1, 0, 0], atol=1e-7)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-12, 0), (1, 1e12), (1, 1e17)])
@pytest.mark.parametrize("start", [[0, 1, 0], [0, 0.6, 0.8], [0, 0, 1]])
def test_saddles_are_left(solver, factor, shift, start):
    assert_allclose(abs(solved(SPHERE, lambda x: factor * ray(x) + shift, solver, start).point), [1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
def test_harder_saddles_are_left(solver, rng):
    values = np.linspace(1, 2, 500)
    assert_allclose(solved(mnc.Sphere(500), lambda x: values @ x**2, solver, np.eye(500)[1]).cost, 1)
    A = rng.standard_normal((6, 5))
    factors, zeros = mnc.Product(mnc.Euclidean(6, 2), mnc.Euclidean(2, 5)), (np.zeros((6, 2)), np.zeros((2, 5)))
    rest = np.sum(np.linalg.svd(A)[1][2:] ** 2)
    assert_allclose(solved(factors, lambda L, R: np.sum((L @ R - A) ** 2), solver, zeros).cost, rest)
    assert_allclose(solved(mnc.Simplex(3), lambda x: x @ np.array([3.0, 1, 2]), solver, [1, 0, 0]).cost, 1)


@each
def test_badly_scaled_covariance(solver):
    S = np.diag([1, 1e8])
    result = solved(mnc.SPD(2), lambda X: np.log(np.linalg.det(X)) + np.trace(np.linalg.solve(X, S)), solver)
    assert_allclose(result.cost, 20.42068074)


@each
def test_integer_start(solver):
    assert_allclose(solved(SPHERE, lambda x: x @ np.array([0.5, 0.25, 0.125]), solver, [1, 0, 0]).cost, -0.5728219619)


@each
def test_float32(solver, rng):
    G = rng.standard_normal((30, 30)).astype(np.float32)
    A, M = G + G.T, mnc.Sphere(30)
    result = solved(M, lambda x: x @ A @ x, solver, M.random_point(rng).astype(np.float32))
    best = np.linalg.eigh(A.astype(float))[1][:, 0]
    assert result.point.dtype == np.float32
    assert_allclose(result.point * np.sign(result.point @ best), best, atol=1e-4)


@each
@pytest.mark.parametrize(
    ("manifold", "cost"),
    [
        (mnc.SPD(2), lambda X: np.log(np.linalg.det(X))),
        (mnc.SPD(2), mnc.linalg.logdet),
        (mnc.SPD(3), lambda X: np.linalg.slogdet(X)[1]),
        (mnc.SPD(2, "log-euclidean"), lambda X: -np.trace(X)),
        (mnc.Positive(2), lambda x: np.sum(np.log(x))),
        (mnc.Euclidean(2), np.sum),
        (mnc.Euclidean(2), lambda x: -np.sum(x**2)),
        (LINE, lambda x: -np.exp(x)),
        (mnc.Hyperbolic(2), lambda x: -np.log(x[0])),
    ],
)
def test_unbounded(solver, manifold, cost):
    result = mnc.solve(mnc.Problem(manifold, cost), solver, seed=0)
    assert result.status is Status.UNBOUNDED
    assert np.isfinite(result.cost) and np.isfinite(result.point).all()


@pytest.mark.parametrize("solver", [*SOLVERS, mnc.GradientDescent(0.1)], ids=repr)
@pytest.mark.parametrize("gradient", [lambda x: -2 * np.arange(1, 4) * x, lambda x: 2 * np.arange(1, 4) * x + 0.3])
def test_a_wrong_gradient_is_pointed_at(solver, gradient):
    result = mnc.solve(mnc.Problem(SPHERE, ray, gradient=gradient), solver, start=U, seed=0)
    assert not result.converged
    assert "gradient does not match" in result.message


@each
def test_control_flow(solver):
    assert_allclose(solved(LINE, lambda x: (x - 1) ** 2 + 1 if x[0] > 0 else 2 - 2 * x, solver, [-3]).point, 1)


@each
@pytest.mark.parametrize(
    ("manifold", "cost", "start", "operation"),
    [
        (mnc.Euclidean(2), lambda x: np.linalg.norm(x) ** 2, [0, 0], "norm"),
        (LINE, lambda x: np.where(x > 0, np.sqrt(x), 0), [-1], "sqrt"),
        (mnc.Euclidean(2, 2), lambda X: np.linalg.det(X) ** 2, np.ones((2, 2)), "det"),
    ],
)
def test_derivatives_that_are_not_finite_are_named(solver, manifold, cost, start, operation):
    result = mnc.solve(mnc.Problem(manifold, cost), solver, start=start)
    assert result.gradient_norm == 0 or result.status is Status.NON_FINITE and operation in result.message
    assert_allclose(result.point, start)


@each
def test_tanh_far_out(solver):
    assert_allclose(solved(LINE, lambda x: np.tanh(x) + (x - 801) ** 2, solver, [800]).point, 801)


@each
@pytest.mark.parametrize("weight", [100, 1e8])
def test_a_kink_is_not_mistaken_for_a_minimum(solver, weight):
    problem = mnc.Problem(mnc.Euclidean(2), lambda x: weight * np.abs(x[1] - x[0] ** 2) + (1 - x[0]) ** 2)
    for seed in range(5):
        result = mnc.solve(problem, solver, seed=seed, max_iterations=300)
        assert not result.converged or result.cost < 1e-8


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
@pytest.mark.parametrize("shift", [0, 1])
def test_a_flat_direction_is_not_overlooked(solver, shift):
    result = solved(mnc.Euclidean(3), lambda x: np.array([1, 1e-3, 1e-7]) @ (x - 1) ** 2 + shift, solver)
    assert_allclose(result.point, 1, atol=1e-5)


@each
def test_minima_on_a_boundary(solver):
    target = np.array([0.9, 0.5, -1, -2])
    assert_allclose(
        solved(mnc.Simplex(4), lambda x: np.sum((x - target) ** 2), solver).point, [0.7, 0.3, 0, 0], atol=1e-7
    )
    M = mnc.SPD(2, "bures-wasserstein")
    result = solved(M, lambda X: np.sum((X - np.array([[0.0, 1], [1, 0]])) ** 2), solver)
    assert_allclose(result.point, 0.5, atol=1e-7)
    assert M.contains(result.point)


@each
@pytest.mark.parametrize("M", MANIFOLDS + USERS, ids=repr)
def test_every_manifold(solver, M, rng):
    target = M.random_point(rng)

    start = M.retraction(target, 0.3 * M.random_tangent_vector(target, rng))
    result = mnc.solve(on(M, lambda x: np.sum((form(M, x) - form(M, target)) ** 2)), solver, start=start, seed=0)
    assert result.converged and M.contains(result.point)
    assert_allclose(form(M, result.point), form(M, target), atol=1e-7)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
@pytest.mark.parametrize("amplitude", [1e2, 1e5, 1e8])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_curve_fit_with_parameters_of_different_scales(solver, amplitude, noise):
    t = np.linspace(0, 1000, 20)
    y = np.exp(-0.003 * t) + noise * np.sin(t)
    best = scipy.optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t / 1000), t, y, [1, 3], ftol=1e-15)[0]
    cost = lambda b: np.sum((b[0] * np.exp(-b[1] * t) - amplitude * y) ** 2)  # noqa: E731
    result = solved(mnc.Euclidean(2), cost, solver, [amplitude / 2, 0.001])
    assert_allclose(result.point, best * [amplitude, 1e-3], rtol=1e-6)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
@pytest.mark.parametrize("large", [1e5, 1e7, 1e9])
def test_a_large_part_does_not_loosen_the_others(solver, large):
    result = solved(mnc.Euclidean(2), lambda x: (x[0] - large) ** 2 + np.cosh(x[1] - 1), solver, [large, 0])
    assert_allclose(result.point, [large, 1], rtol=1e-6)
    result = solved(mnc.Product(LINE, SPHERE), lambda m, x: (m[0] - large) ** 2 + ray(x), solver, ([large], U))
    assert_allclose(result.cost, 1, rtol=1e-10)
    result = solved(mnc.Euclidean(2), lambda x: rosenbrock(*(x - large)), solver, [large - 1.2, large + 1])
    assert_allclose(result.point - large, 1, atol=1e-3)


def rosenbrock(x, y):
    return 100 * (y - x**2) ** 2 + (1 - x) ** 2


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
def test_a_gaussian_fit_to_timestamps(solver, rng):
    times = rng.normal(1.7e9, 60, 50)
    M = mnc.Product(LINE, mnc.Positive(1))
    result = solved(M, lambda m, s: np.log(s) + np.mean((times - m) ** 2) / (2 * s**2), solver)
    assert_allclose(flat(result.point) - [1.7e9, 0], [times.mean() - 1.7e9, times.std()], rtol=1e-3)


@pytest.mark.parametrize("solver", SADDLE_LEAVERS, ids=repr)
@pytest.mark.parametrize("scale", [1e-6, 1e3, 1e6])
@pytest.mark.parametrize("M", [mnc.SPD(3), mnc.SPD(3, "log-euclidean"), mnc.Positive(3, 3)], ids=repr)
def test_the_edge_of_a_cone_is_not_mistaken_for_a_minimum(solver, scale, M):
    C = scale * np.array([[2, 1, 0.1], [1, 2, 1], [0.1, 1, 2]])
    problem = mnc.Problem(M, lambda X: np.sum((X - C) ** 2))
    for seed in range(10):
        result = mnc.solve(problem, solver, seed=seed)
        assert result.converged
        assert_allclose(result.point, C, rtol=1e-6)


@each
def test_a_cost_may_write_to_its_argument(solver):
    def cost(x):
        x -= U
        return x @ x

    assert_allclose(solved(mnc.Euclidean(3), cost, solver).point, U)


@pytest.mark.parametrize("solver", [mnc.ConjugateGradient(), mnc.TrustRegions()], ids=repr)
def test_unbounded_in_one_factor(solver):
    problem = mnc.Problem(mnc.Product(LINE, SPHERE), lambda m, x: m[0] + ray(x))
    assert mnc.solve(problem, solver, seed=0).status is Status.UNBOUNDED


@pytest.mark.parametrize("d", [22, 25, 28])
def test_a_start_far_out_in_hyperbolic_space(d):
    space, (a, b) = mnc.Hyperbolic(2), (np.array([np.cosh(d), sign * np.sinh(d), 0]) for sign in (1, -1))
    problem = mnc.Problem(space, lambda x: space.squared_dist(x, a) / 4 + 3 * space.squared_dist(x, b) / 4)
    result = mnc.solve(problem, start=b, seed=0)
    assert result.converged and result.cost == pytest.approx(0.75 * d * d)


@pytest.mark.parametrize("solver", [None, mnc.ConjugateGradient(), mnc.TrustRegions()], ids=repr)
@pytest.mark.parametrize(("scale", "dtype"), [(1e8, "f"), (1e12, "f"), (1e18, "d"), (1e40, "d")])
def test_a_minimiser_very_near_a_start_at_the_origin(scale, dtype, solver, rng):
    x = rng.standard_normal((200, 5))
    y = x @ np.arange(5) + rng.standard_normal(200)
    rows, targets = (scale * x).astype(dtype), y.astype(dtype)
    problem = mnc.Problem(mnc.Euclidean(5), lambda w: np.mean((rows @ w - targets) ** 2))
    result = mnc.solve(problem, solver, start=np.zeros(5, dtype), seed=0)
    assert result.converged and result.cost == pytest.approx(np.linalg.lstsq(x, y)[1][0] / 200, rel=1e-5)

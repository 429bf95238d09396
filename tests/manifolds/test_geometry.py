"""Known values, and the inputs on which the usual formulas fail."""

import tracemalloc

import autograd.numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import manifolds_nc as mnc

U = np.ones(3) / np.sqrt(3)


def test_distances_match_closed_forms(rng):
    X, Y = (mnc.SPD(4).random_point(rng) for _ in range(2))
    root = scipy.linalg.sqrtm(X)
    assert_allclose(mnc.SPD(4).dist(X, Y), np.linalg.norm(np.log(scipy.linalg.eigvalsh(X, Y))))
    assert_allclose(mnc.SPD(4, "log-euclidean").dist(X, Y), np.linalg.norm(scipy.linalg.logm(X) - scipy.linalg.logm(Y)))
    bures = np.trace(X + Y - 2 * scipy.linalg.sqrtm(root @ Y @ root))
    assert_allclose(mnc.SPD(4, "bures-wasserstein").squared_dist(X, Y), bures)
    X, Y = (mnc.Grassmann(7, 3).random_point(rng) for _ in range(2))
    assert_allclose(mnc.Grassmann(7, 3).dist(X, Y), np.linalg.norm(scipy.linalg.subspace_angles(X, Y)))
    assert_allclose(mnc.SpecialOrthogonal(3).dist(np.eye(3), Rotation.from_rotvec(2 * U).as_matrix()), 2 * np.sqrt(2))
    assert_allclose(mnc.Simplex(2).dist([0.5, 0.5], [0.25, 0.75]), 2 * np.arccos(0.125**0.5 + 0.375**0.5))
    assert_allclose(mnc.Hyperbolic(1).dist([np.cosh(9), np.sinh(9)], [np.cosh(11), np.sinh(11)]), 2, rtol=1e-10)
    assert_allclose(mnc.Positive(2).dist([1, 1], [np.e**3, np.e**-4]), 5)
    assert_allclose(mnc.Sphere(3).dist([1, 0, 0], [0, 1, 0]), np.pi / 2)


@pytest.mark.parametrize(
    ("M", "x"),
    [
        (mnc.Sphere(3), U),
        (mnc.Sphere(3), np.eye(3)[0]),
        (mnc.Oblique(3, 2), np.stack([U, np.eye(3)[0]], 1)),
        (mnc.Stiefel(3, 1), U[:, None]),
        (mnc.Stiefel(5, 2), np.eye(5, 2)),
        (mnc.Stiefel(4, 3), mnc.Stiefel(4, 3).random_point(0)),
        (mnc.SpecialOrthogonal(2), np.eye(2)),
        (mnc.SpecialOrthogonal(4), mnc.SpecialOrthogonal(4).random_point(0)),
    ],
    ids=lambda x: repr(x)[:20],
)
def test_log_between_antipodes_arrives(M, x):
    v = M.log(x, -x)
    assert_allclose(M.projection(x, v), v, atol=1e-12)
    assert_allclose(M.exp(x, v), -x, atol=1e-12)
    assert_allclose(M.log(x, x), 0, atol=1e-15)


@pytest.mark.parametrize("short_by", [0, 1e-12, 1e-8, 1e-4, 0.04, 0.05])
def test_log_between_rotations_half_a_turn_apart(short_by):
    M, R = mnc.SpecialOrthogonal(3), Rotation.from_rotvec((np.pi - short_by) * U).as_matrix()
    assert_allclose(M.exp(np.eye(3), M.log(np.eye(3), R)), R, atol=1e-11)
    assert_allclose(M.dist(np.eye(3), R), np.sqrt(2) * (np.pi - short_by), rtol=1e-12)


def test_log_between_components_says_so():
    with pytest.raises(ValueError, match="different components"):
        mnc.Stiefel(2, 2).log(np.eye(2), np.diag([1.0, -1]))


def test_orthogonal_subspaces_are_a_right_angle_apart():
    M, X, Y = mnc.Grassmann(4, 2), np.eye(4)[:, :2], np.eye(4)[:, 2:]
    assert_allclose(M.dist(X, Y), np.pi / np.sqrt(2))
    assert M.dist(M.exp(X, M.log(X, Y)), Y) < 1e-14


def test_geodesic_descent_does_not_drift():
    problem = mnc.Problem(mnc.Sphere(3), lambda x: x @ np.diag([11.0, 12, 13]) @ x)
    result = mnc.solve(problem, mnc.GradientDescent(0.2, "exp"), start=U, tol=0, max_iterations=20)
    assert abs(np.linalg.norm(result.point) - 1) < 1e-15


@pytest.mark.parametrize("move", ["exp", "retraction"])
def test_rounding_does_not_add_up_on_stiefel(move, rng):
    """Each step undoes any earlier error, so a million end as near as one."""
    M = mnc.Stiefel(6, 3)
    X = M.random_point(rng) + 1e-9 * rng.standard_normal((6, 3))
    for _ in range(300):
        X = getattr(M, move)(X, 0.2 * M.random_tangent_vector(X, rng))
        assert_allclose(X.T @ X, np.eye(3), atol=3e-15)


def test_spd_distance_of_ill_conditioned_matrices():
    g = np.array([[1.0, 0], [1000, 1]])
    assert_allclose(mnc.SPD(2).dist(g @ g.T, g.T @ g), 39.0761648044, rtol=1e-9)


@pytest.mark.parametrize(
    "M", [mnc.Positive(1, 1), mnc.SPD(1), mnc.SPD(1, "log-euclidean"), mnc.SPD(1, "bures-wasserstein")], ids=repr
)
def test_retraction_does_not_turn_round(M):
    ends = [M.retraction([[1.0]], [[-t]])[0, 0] for t in (0, 1, 2, 10, 30)]
    assert np.all(np.diff(ends) < 0) and ends[-1] > 0


def test_transport_is_parallel_where_that_has_a_closed_form(rng):
    for M in (mnc.SPD(3), mnc.SPD(3, "log-euclidean"), mnc.Hyperbolic(3), mnc.Positive(3)):
        x, y = M.random_point(rng), M.random_point(rng)
        assert_allclose(M.transport(x, y, M.log(x, y)), -M.log(y, x), atol=1e-12)


def test_spd_vectors_are_the_usual_tangent_features(rng):
    M = mnc.SPD(3)
    X, Y = M.random_point(rng), M.random_point(rng)
    W = np.linalg.inv(scipy.linalg.sqrtm(X))
    weighted = scipy.linalg.logm(W @ Y @ W) * np.where(np.eye(3), 1, np.sqrt(2))
    assert_allclose(M.to_vector(X, M.log(X, Y)), weighted[np.triu_indices(3)])


@pytest.mark.parametrize(
    ("M", "x", "message"),
    [
        (mnc.SPD(2), [[1, 0], [0, -2]], "start is not positive definite: its smallest eigenvalue is -2"),
        (mnc.SPD(2), [[1, 0.5], [0, 1]], "start is not symmetric: .* 0.5"),
        (mnc.Power(mnc.SPD(1), 3), [[[1]], [[1]], [[-3]]], r"start\[2\] is not positive definite"),
        (mnc.Product(a=mnc.Positive(2)), {"a": [1, 0]}, r"start\['a'\] is not positive"),
        (mnc.Product(a=mnc.Positive(2)), ([1, 1],), r"expected a dict with keys \['a'\]"),
        (mnc.Sphere(3), [1, 0], r"shape \(2,\), expected \(3,\)"),
        (mnc.Sphere(3), [3, 0, 0], "is 2 away .* manifold.nearest"),
        (mnc.Sphere(3), [np.nan, 0, 0], "NaN"),
        (mnc.Stiefel(3, 2), np.eye(3, 2) * [1, 0], "is 1 away"),
        (mnc.SpecialOrthogonal(2), np.diag([1, -1]), "negative determinant"),
        (mnc.Simplex(2), [1.5, -0.5], "away"),
        (mnc.Hyperbolic(1), [-1, 0], "is 2 away"),
    ],
    ids=lambda x: repr(x)[:20],
)
def test_a_bad_start_is_named(M, x, message):
    with pytest.raises(ValueError, match=message):
        mnc.solve(mnc.Problem(M, lambda *parts, **named: 0.0), start=x)


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: mnc.Power(mnc.Sphere(3), 2).dist(np.eye(3), np.eye(3)), ValueError),
        (lambda: mnc.SPD(3).from_vector(np.eye(3), [1]), ValueError),
        (lambda: mnc.Positive(3).from_vector(np.ones(3), [1]), ValueError),
        (lambda: mnc.Sphere(0), ValueError),
        (lambda: mnc.Sphere(2.5), TypeError),
        (lambda: mnc.Euclidean(), TypeError),
        (lambda: mnc.Euclidean(10**6, 10**6), ValueError),
        (lambda: mnc.Stiefel(2, 3), ValueError),
        (lambda: mnc.SPD(2, "riemann"), ValueError),
        (lambda: mnc.Product([mnc.Sphere(2)]), TypeError),
        (lambda: mnc.Product(mnc.Sphere(2), b=mnc.Sphere(2)), TypeError),
        (lambda: mnc.Power(3, mnc.Sphere(2)), TypeError),
        (lambda: mnc.Sphere(3).dist([1, 0], [0, 1]), ValueError),
    ],
)
def test_bad_arguments_are_refused(build, error):
    with pytest.raises(error):
        build()


@pytest.mark.parametrize("M", [mnc.Stiefel(100_000, 10), mnc.Grassmann(100_000, 10)], ids=repr)
def test_tall_manifolds_need_memory_in_proportion(M, rng):
    tracemalloc.start()
    x = M.random_point(rng)
    v = M.random_tangent_vector(x, rng)
    y = M.geodesic(x, v)[0]
    assert_allclose(M.dist(x, y), 1)
    assert M.contains(M.nearest(M.retraction(y, M.transport(x, y, M.log(x, y)))))
    weights = np.linspace(0, 1, len(x))[:, None]
    result = mnc.solve(mnc.Problem(M, lambda X: np.sum(weights * X * X)), mnc.TrustRegions(), start=x, max_iterations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.cost < result.history["cost"][0]
    assert peak < 40 * x.nbytes


def test_solvers_use_what_a_subclass_overrides():
    class Counting(mnc.Sphere):
        calls = 0

        def retraction(self, point, tangent_vector):
            self.calls += 1
            return self.exp(point, tangent_vector)

    M = Counting(3)
    assert_allclose(mnc.solve(mnc.Problem(M, lambda x: x[0]), seed=0).cost, -1)
    assert M.calls


@pytest.mark.parametrize("metric", ["affine-invariant", "log-euclidean", "bures-wasserstein"])
def test_an_indefinite_matrix_among_the_points_of_a_mean_is_named(metric):
    M, points = mnc.SPD(2, metric), np.array([np.eye(2), np.diag([1, -3.0])])
    with pytest.raises(ValueError, match=r"point_b\[1\] is not positive definite: its smallest eigenvalue is -3"):
        mnc.solve(mnc.Problem(M, lambda X: np.sum(M.squared_dist(X, points))))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc.backend import trees
from tests.shared import MANIFOLDS, USERS, flat, on

each = pytest.mark.parametrize("M", MANIFOLDS, ids=repr)


@pytest.mark.parametrize("M", MANIFOLDS + USERS + [mnc.Stiefel(3, 3), mnc.Sphere(1), mnc.Grassmann(2, 2)], ids=repr)
def test_laws(M):
    report = mnc.check_manifold(M)
    assert report, report
    assert len(report.errors) == 19 or M in USERS


@each
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_log_arrives_at_any_point(M, seed):
    rng = np.random.default_rng(seed)
    x, y = M.random_point(rng), M.random_point(rng)
    v = M.log(x, y)
    assert M.dist(M.exp(x, v), y) < 1e-9
    assert_allclose(M.norm(x, v), M.dist(x, y), rtol=1e-9)
    assert_allclose(flat(M.projection(x, v)), flat(v), atol=1e-9)


@each
def test_log_of_a_point_at_itself_is_zero(M, rng):
    x = M.random_point(rng)
    assert_allclose(flat(M.log(x, x)), 0, atol=1e-14)
    assert M.dist(x, x) < 1e-14


@each
def test_near_points_keep_their_distance(M, rng):
    x = M.random_point(rng)
    assert_allclose(M.dist(x, M.exp(x, 1e-9 * M.random_tangent_vector(x, rng))), 1e-9, rtol=2e-6)


def calls(M, x, y, v):
    yield from (M.exp(x, v), M.retraction(x, v), M.log(x, y), M.dist(x, y), M.squared_dist(y, x), *M.geodesic(x, v))
    yield from (M.norm(x, v), M.projection(x, y), M.transport(x, y, v), M.to_vector(x, v), M.nearest(y))
    yield M.from_vector(x, M.to_vector(x, v))
    yield M.euclidean_to_riemannian_gradient(x, y)
    yield M.euclidean_to_riemannian_hessian(x, y, y, v)


@each
@pytest.mark.parametrize("one_point", [False, True])
def test_batches_equal_loops(M, one_point, rng):
    xs = [M.random_point(rng)] * 6 if one_point else [M.random_point(rng) for _ in range(6)]
    ys, vs = [M.random_point(rng) for _ in xs], [0.05 * M.random_tangent_vector(x, rng) for x in xs]

    def batch(items):
        return trees.apply(lambda leaf: leaf.reshape(2, 3, *leaf.shape[1:]), trees.stack(items))

    looped = zip(*(calls(M, *args) for args in zip(xs, ys, vs)))
    for together, apart in zip(calls(M, xs[0] if one_point else batch(xs), batch(ys), batch(vs)), looped, strict=True):
        for a, b in zip(trees.leaves(together), trees.leaves(batch(apart))):
            assert a.shape == b.shape
            assert_allclose(a, b, atol=1e-9)
    assert M.contains(batch(ys)).tolist() == [[True] * 3] * 2
    assert_allclose(M.norm(batch(xs), M.random_tangent_vector(batch(xs), rng)), np.ones((2, 3)))


@each
def test_float32_stays_float32(M, rng):
    x = M.random_point(rng)
    args = x, M.random_point(rng), 0.05 * M.random_tangent_vector(x, rng)
    narrow = [trees.apply(lambda leaf: leaf.astype(np.float32), arg) for arg in args]
    for a, b in zip(calls(M, *narrow), calls(M, *args)):
        assert flat(a).dtype == np.float32
        assert_allclose(flat(a), flat(b), atol=2e-4, rtol=2e-4)


@each
def test_squared_dist_at_equal_points_has_no_slope_and_bends_by_two(M, rng):
    y = M.random_point(rng)
    v = M.random_tangent_vector(y, rng)
    for cost in (lambda x: M.squared_dist(x, y), lambda x: M.squared_dist(y, x)):
        at = mnc.Objective(on(M, cost), y)(y)
        assert at.gradient_norm < 1e-13
        assert_allclose(flat(at.hessian(v)), 2 * flat(v), atol=1e-7)
        assert at._product is not None
    assert mnc.Objective(on(M, lambda x: M.dist(x, y) ** 2), y)(y).gradient_norm < 1e-13


@pytest.mark.parametrize("M", [*MANIFOLDS, USERS[1]], ids=repr)
def test_dist_is_twice_differentiable_in_both_points(M, rng):
    x = M.random_point(rng)
    y = M.retraction(x, 0.4 * M.random_tangent_vector(x, rng))
    problem = mnc.Problem(mnc.Product(M, M), lambda a, b: M.dist(a, b) ** 3)
    assert mnc.check_gradient(problem, (x, y))
    assert mnc.check_hessian(problem, (x, y))


@each
def test_gaussian_noise_is_isotropic_in_the_metric(M, rng):
    x = M.random_point(rng)
    many = trees.stack([x] * 4000)
    vectors = M.to_vector(many, M.gaussian_tangent_vector(many, rng))
    variances = np.linalg.eigvalsh(vectors.T @ vectors / len(vectors))[::-1]
    assert_allclose(variances, np.arange(len(variances)) < M.dim, atol=0.16)


@each
def test_a_start_typed_to_six_decimals_is_snapped(M, rng):
    x = M.random_point(rng)
    snapped = M.as_point(trees.apply(lambda leaf: leaf.round(6).tolist(), x))
    assert M.contains(snapped)
    assert_allclose(flat(snapped), flat(x), atol=1e-5)


@each
def test_nearest_of_any_array_is_a_point(M, rng):
    x = M.random_point(rng)
    assert_allclose(flat(M.nearest(x)), flat(x), atol=1e-13)
    for scale in (0, 1e-8, 1, 1e8):
        assert M.contains(M.nearest(trees.apply(lambda leaf, c=scale: c * rng.standard_normal(leaf.shape), x)))
    assert not M.contains(np.ones(17))
    assert not M.contains(trees.apply(lambda leaf: leaf * np.nan, x))


@each
def test_long_retractions_land_on_the_manifold(M, rng):
    x = M.random_point(rng)
    lengths = (1, 10, 1e3, 1e9) if isinstance(M, mnc.Sphere | mnc.Stiefel | mnc.Simplex) else (1, 10)
    assert all(M.contains(M.retraction(x, length * M.random_tangent_vector(x, rng))) for length in lengths)


@each
def test_tangent_vectors_add_and_scale(M, rng):
    x = M.random_point(rng)
    u, v = M.random_tangent_vector(x, rng), M.log(x, M.random_point(rng))
    assert_allclose(flat(np.float64(2) * u - v / 4 + -u + M.zero_vector(x)), flat(u) - flat(v) / 4, atol=1e-14)


@each
def test_a_point_and_a_vector_may_come_from_the_same_seed(M):
    x = M.random_point(0)
    v = M.random_tangent_vector(x, 0)
    assert_allclose(flat(M.projection(x, v)), flat(v), atol=1e-12)
    assert_allclose(M.norm(x, v), 1)

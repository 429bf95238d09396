"""Long batches and large matrices take other formulas, which must give what one small point gives, or SciPy."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import manifolds_nc as mnc

METRICS = "affine-invariant", "log-euclidean", "bures-wasserstein"
SMALL = [mnc.SPD(n, metric) for n in (2, 3) for metric in METRICS]
SMALL += [mnc.SpecialOrthogonal(2), mnc.SpecialOrthogonal(3), mnc.SpecialOrthogonal(4), mnc.Grassmann(3, 2)]


@pytest.mark.parametrize("manifold", SMALL, ids=repr)
def test_a_long_batch_equals_its_points_one_by_one(manifold, rng):
    x, y = mnc.Power(mnc.Power(manifold, 160), 2).random_point(rng)
    v = manifold.random_tangent_vector(x, rng) * rng.uniform(0, 3, (160, 1, 1))
    for name, other in {"dist": y, "log": y, "exp": v, "retraction": v, "projection": y, "norm": v}.items():
        method = getattr(manifold, name)
        assert_allclose(method(x, other), [method(*pair) for pair in zip(x, other)], rtol=1e-10, atol=1e-11)


def test_ill_conditioned_matrices_keep_their_digits_in_a_batch():
    g = np.tile(np.eye(2), (200, 1, 1))
    g[5, 1, 0] = 1000
    distances = mnc.SPD(2).dist(g @ g.mT, g.mT @ g)
    assert distances[5] == pytest.approx(39.0761648044, rel=1e-8) and not np.delete(distances, 5).any()
    thin, wide = np.tile(np.diag([1, 1e-12]), (200, 1, 1)), np.diag([1, 4e-12])
    assert_allclose(mnc.SPD(2, "bures-wasserstein").dist(thin, wide), 1e-6, rtol=1e-9)


@pytest.mark.parametrize("length", [0, 1e-9, 1, 10, 60])
def test_exponentials_of_large_matrices(length, rng):
    for manifold in mnc.SPD(25), mnc.SpecialOrthogonal(25):
        v = length * manifold.random_tangent_vector(np.eye(25), rng)
        expected = scipy.linalg.expm(v)
        assert_allclose(manifold.exp(np.eye(25), v), expected, atol=3e-14 * (1 + length) * abs(expected).max())


def test_rotations_in_space_have_scipys_logarithm_at_every_angle(rng):
    angles = np.r_[0, np.geomspace(1e-12, 1, 20), np.pi / 2, np.pi - np.geomspace(1e-12, 1, 20)]
    vectors = mnc.Power(mnc.Sphere(3), len(angles)).random_point(rng) * angles[:, None]
    logs = mnc.SpecialOrthogonal(3).log(np.eye(3), Rotation.from_rotvec(vectors).as_matrix())
    assert_allclose(logs[:, [2, 0, 1], [1, 2, 0]], vectors, atol=4e-15)


@pytest.mark.parametrize("least", [0.5, 1e-9])
def test_the_nearest_orthonormal_columns_of_a_tall_matrix(least, rng):
    left, right = mnc.Stiefel(200, 4).random_point(rng), mnc.Stiefel(4, 4).random_point(rng)
    found = mnc.Stiefel(200, 4).nearest(left * [3, 2, 1, least] @ right)
    assert_allclose(found, left @ right, atol=1e-14 / least)
    assert_allclose(found.T @ found, np.eye(4), atol=2e-15)

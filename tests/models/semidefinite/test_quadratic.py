from functools import cache

import autograd.numpy as anp
import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifolds_nc as mnc

_rng = np.random.default_rng(0)
X = _rng.standard_normal((40, 4))
Y = ((X @ _rng.standard_normal((4, 2))) ** 2).sum(axis=1) + _rng.standard_normal(40)
TARGETS = {"squared": Y, "logistic": np.sign(Y - np.median(Y))}


def convex_optimum(loss, penalty):
    """By projected gradient descent on M itself."""
    y, M = TARGETS[loss], np.zeros((4, 4))
    step = len(X) / np.linalg.norm((X @ X.T) ** 2, 2) * (1 if loss == "squared" else 4)
    for _ in range(1500):
        outputs = np.einsum("ij,jk,ik->i", X, M, X)
        slopes = outputs - y if loss == "squared" else -y * scipy.special.expit(-y * outputs)
        values, U = np.linalg.eigh(M - step * (X.T * slopes @ X / len(X) + penalty * np.eye(4)))
        M = U * np.maximum(values, 0) @ U.T
    losses = (outputs - y) ** 2 / 2 if loss == "squared" else np.logaddexp(0, -y * outputs)
    return losses.mean() + penalty * M.trace()


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize("penalty", [0, 0.1, 100])
def test_a_wide_net_reaches_the_convex_optimum_from_every_start(loss, penalty, rng):
    value, problem = convex_optimum(loss, penalty), mnc.QuadraticNet(X, TARGETS[loss], 4, loss, penalty)
    sized = [size * rng.standard_normal((4, 4)) for size in (0, 1e-30, 1e-12, 100)]
    for start in (None, np.ones((4, 4)), *sized):
        result = mnc.solve(problem, start=start, seed=0)
        assert result.converged and result.point.shape == (4, 4)
        assert_allclose(result.cost, value, rtol=1e-8)
        assert result.certificate.relative_gap < 1e-6 if penalty else result.certificate is None


def test_a_narrow_net_keeps_its_width_and_shows_its_gap():
    result = mnc.solve(mnc.QuadraticNet(X, Y, 1, penalty=0.1), seed=0)
    assert result.converged and result.point.shape == (4, 1)
    assert result.certificate.bound <= convex_optimum("squared", 0.1) < 0.99 * result.cost


@cache
def solved(dtype):
    return mnc.solve(mnc.QuadraticNet(X.astype(dtype), Y, 4, penalty=0.1), seed=0)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.floats(-12, 1), st.sampled_from([np.float32, np.float64]))
def test_no_bound_is_wrong(seed, distance, dtype):
    best = solved(dtype)
    point = best.point + 10**distance * np.random.default_rng(seed).standard_normal((4, 4))
    assert 0 <= mnc.certify(best.problem, point.astype(dtype)).bound <= best.cost


def test_sparse_rows_own_losses_and_predictions():
    dense = mnc.solve(mnc.QuadraticNet(X, Y, 5, penalty=0.1), seed=0)
    sparse = mnc.solve(mnc.QuadraticNet(scipy.sparse.csr_array(X), Y[:, None], 5, penalty=0.1), seed=0)
    own = mnc.solve(mnc.QuadraticNet(X, Y, 5, lambda f, y: anp.mean((f - y) ** 2) / 2, 0.1), start=np.zeros((4, 5)))
    assert_allclose([sparse.cost, sparse.certificate.bound, own.cost], dense.cost, rtol=1e-7)
    assert own.certificate is None
    assert_allclose(dense.problem.predict(dense.point, X[:3]), np.diag(X[:3] @ dense.point @ dense.point.T @ X[:3].T))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, 0), "width is 0"),
        ((X, Y, None), "width is None"),
        ((X, Y, 2, "squared", -1), "penalty is -1"),
        ((X, Y, 2, "cross-entropy"), "one output"),
        ((X, X, 2), "one output"),
        ((X, Y[1:], 2), r"y has shape \(39,\)"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mnc.QuadraticNet(*arguments)


def test_float32_does_not_wander_among_the_rotations_of_the_answer(rng):
    x = rng.standard_normal((10_000, 20)).astype(np.float32)
    result = mnc.solve(mnc.QuadraticNet(x, x[:, 0] ** 2 + x[:, 1] ** 2, 5, penalty=0.1), seed=0)
    assert result.converged and result.iterations < 60 and result.certificate.relative_gap < 1e-4

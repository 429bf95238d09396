import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from manifolds_nc.backend import xp


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(2, 3), st.sampled_from("fd"), st.sampled_from([-0.9, 0, 0.9]))
def test_many_tiny_eigendecompositions_equal_lapacks(seed, n, dtype, power):
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    A = rng.standard_normal((2, 300, n, n)) * 10.0 ** rng.integers(-3, 1, (2, 300, n, 1))
    A[0] = A[0].round()  # zeros and ties
    A = (xp.symmetric(A) * float(info.max) ** power).astype(dtype)
    A[1, 5, 1, 0] = np.nan
    w, U = xp.eigh(A)
    assert w.dtype == U.dtype == dtype and np.isnan(w[1, 5]).all()
    A, w, U = (np.delete(x, 5, 1).astype(float) for x in (A, w, U))
    size = abs(A).max(axis=(-2, -1), keepdims=True) + info.tiny
    assert_allclose(w / size[..., 0], np.linalg.eigvalsh(A / size), atol=16 * info.eps)
    assert_allclose(U * (w[..., None, :] / size) @ xp.transpose(U), A / size, atol=16 * info.eps)
    assert_allclose(U @ xp.transpose(U), 0 * A + np.eye(n), atol=16 * info.eps)


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from("fd"), st.sampled_from([-0.3, 0, 0, 0.3]))
def test_many_tiny_factorisations_equal_lapacks(seed, n, dtype, power):
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    left, right = np.linalg.qr(rng.standard_normal((2, 2, 100, n, n)))[0]
    values = info.eps ** rng.uniform(0, 0.4, (2, 100, 1, n))
    condition, scale = values.max(axis=-1) / values.min(axis=-1), float(info.max) ** power
    A, B = (left * values @ right * scale).astype(dtype), rng.standard_normal((2, 100, n, 4)).astype(dtype)
    S = xp.symmetric(left * values @ xp.transpose(left) * scale).astype(dtype)
    pairs = [
        (xp.inv(A), np.linalg.inv(A)),
        (xp.solve(A, B), np.linalg.solve(A, B)),
        (xp.det(A / A.dtype.type(scale)), np.linalg.det(A / A.dtype.type(scale))),
        (np.stack(xp.slogdet(A), -1), np.stack(np.linalg.slogdet(A), -1)),
        (xp.cholesky(S), np.linalg.cholesky(S)),
        (xp.inv_lower(np.linalg.cholesky(S)), np.linalg.inv(np.linalg.cholesky(S))),
        (xp.eigvalsh(S), np.linalg.eigvalsh(S)),
        (xp.matmul(A[0, 0], A, B), A[0, 0] @ A @ B),
    ]
    for found, expected in pairs:
        assert found.dtype == dtype and found.shape == expected.shape
        found, expected = found.reshape(2, 100, -1), expected.reshape(2, 100, -1)
        assert (abs(found - expected) <= 200 * info.eps * condition * abs(expected).max(axis=-1, keepdims=True)).all()


def test_a_tiny_matrix_that_fails_spares_the_others():
    A = np.tile(np.eye(3), (200, 1, 1))
    A[7, 0, 0], A[9, 2, 2] = 0, -1
    assert np.flatnonzero(np.isnan(xp.cholesky(A)).any(axis=(1, 2))).tolist() == [7, 9]
    assert np.flatnonzero(np.isnan(xp.inv(A)).any(axis=(1, 2))).tolist() == [7]
    assert [part[[0, 7, 9]].tolist() for part in xp.slogdet(A)] == [[1, 0, -1], [0, -np.inf, 0]]

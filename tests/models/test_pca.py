import tracemalloc

import numpy as np
import pandas
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.datasets import load_digits

import manifolds_nc as mnc
from manifolds_nc.models.pca import certificate, matrices
from problems.instance import with_spectrum
from tests.shared import SOLVERS

DIGITS = load_digits().data


@pytest.fixture(params=["direct", "iterative"])
def route(request, monkeypatch):
    """Small problems take the routes of large ones too."""
    if request.param == "iterative":
        monkeypatch.setattr(matrices, "_LARGEST_DIRECT", 0)
        monkeypatch.setattr(certificate, "_LARGEST_DECOMPOSED", 0)


def check(problem, values, solver=None, accuracy=1e-10, **options):
    """`values` are all the eigenvalues."""
    result, best = mnc.solve(problem, solver, **{"seed": 0, **options}), np.sort(values)[::-1][: problem.k]
    slack = accuracy * abs(values).max() + 1e-100
    assert result.converged, result.message
    assert_allclose(result.point.T @ result.point, np.eye(problem.k), atol=accuracy)
    assert_allclose(result.variances, best, rtol=0, atol=slack)
    assert_allclose(result.cost, best.sum(), rtol=0, atol=slack * problem.k)
    assert best.sum() <= result.certificate.bound <= best.sum() + 100 * slack * problem.k
    return result


def spectrum(data):
    return np.linalg.eigvalsh(np.atleast_2d(np.cov(data.T)))


@pytest.mark.parametrize("k", [1, 10, 64])
@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_digits(k, solver, route):
    result = check(mnc.PCA(DIGITS, k), spectrum(DIGITS), solver)
    assert result.certificate.relative_gap < 1e-8
    assert_allclose(result.mean, DIGITS.mean(axis=0))
    assert_allclose(np.var(DIGITS @ result.point, axis=0, ddof=1), result.variances, atol=1e-9)


FORMS = {
    "uint8": (lambda X: X.astype(np.uint8), 1),
    "frame": (pandas.DataFrame, 1),
    "lists": (np.ndarray.tolist, 1),
    "strided": (lambda X: np.repeat(X, 2, axis=1)[:, ::2], 1),
    "offset": (lambda X: X + 1e8, 1),
    "modest offset": (lambda X: X + 3e3, 1),
    "large": (lambda X: X * 1e6, 1e12),
    "small": (lambda X: X * 1e-6, 1e-12),
    "sparse": (lambda X: scipy.sparse.coo_matrix(X.astype(int)), 1),
    "sparse with an offset": (lambda X: scipy.sparse.csr_array(X + 1e8 * (np.arange(64) == 20)), 1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [1797, 40])
def test_forms_of_the_same_data(form, rows, route):
    convert, factor = FORMS[form]
    result = check(mnc.PCA(convert(DIGITS[:rows]), 3), factor * spectrum(DIGITS[:rows]))
    assert_allclose(result.point, mnc.solve(mnc.PCA(DIGITS[:rows], 3)).point, atol=1e-7)


def test_without_centring(route):
    assert not check(mnc.PCA(DIGITS, 2, center=False), np.linalg.eigvalsh(DIGITS.T @ DIGITS / 1796)).mean.any()


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("scale", [1, 2.0**20, 2.0**-20])
def test_float32(offset, scale, route):
    data = ((DIGITS + offset) * scale).astype(np.float32)
    assert check(mnc.PCA(data, 4), scale**2 * spectrum(DIGITS), accuracy=2e-5).point.dtype == np.float32


@pytest.mark.parametrize(
    "data",
    [np.full((9, 80), 0.1), np.zeros((90, 80)), DIGITS[:2], np.outer(np.arange(99.0), np.arange(70)), np.eye(70)],
    ids=["constant", "zero", "two rows", "rank one", "all tied"],
)
def test_degenerate_data(data, route):
    check(mnc.PCA(data, 3), spectrum(data - data[0]))


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([-50, -1, 0, 1, 2, 2 + 1e-9, 2 + 1e-5, 2.1, 3, 1e4]), min_size=1, max_size=9),
    st.integers(1, 8),
    st.sampled_from([np.asarray, scipy.sparse.csr_array, aslinearoperator]),
    st.sampled_from([0, 1]),
    st.integers(0, 99),
)
def test_repeated_and_negative_eigenvalues(leading, k, kind, spread, seed):
    rng = np.random.default_rng(seed)
    values = np.concatenate([leading, spread * rng.uniform(-1, 1.9, 150)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "_LARGEST_DIRECT", 0)
        patch.setattr(certificate, "_LARGEST_DECOMPOSED", 0)
        check(mnc.PCA.from_matrix(kind(with_spectrum(values, rng)), k), values, accuracy=1e-9, seed=seed)


def test_a_grid_laplacian_with_its_double_eigenvalues():
    line, values = scipy.sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(50, 50)), np.arange(1, 51) / 51
    values = 2 * np.cos(np.pi * values) - 2
    check(mnc.PCA.from_matrix(scipy.sparse.kronsum(line, line), 6), np.add.outer(values, values).ravel())


def test_an_operator_needs_only_matvec():
    values = 1 / np.arange(1, 3001)
    check(mnc.PCA.from_matrix(LinearOperator((3000, 3000), lambda v: values * v.ravel(), dtype=float), 5), values)


@pytest.mark.parametrize("columns", [[0], [1], [0, 1, 2], [0, 1, 3], [97, 98, 99]])
def test_a_start_in_an_invariant_subspace(columns, route):
    values = np.arange(100.0, 0, -1)
    check(mnc.PCA.from_matrix(np.diag(values), len(columns)), values, start=np.eye(100)[:, columns].squeeze())


@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_certificates_of_any_point_enclose_the_optimum(k, dtype, route, rng):
    A = with_spectrum(np.concatenate([[2 + 1e-6, 2, 2, 1.99], rng.uniform(-5, 1.9, 200)]), rng).astype(dtype)
    values, vectors = np.linalg.eigh(A.astype(float))
    problem = mnc.PCA.from_matrix(A, k)
    points = [problem.manifold.random_point(rng) for _ in range(5)]
    points += [mnc.solve(problem, mnc.LBFGS(), max_iterations=count, seed=0).point for count in (2, 10, 30, 100)]
    points += [vectors[:, i : i + k] for i in (0, 100, 202 - k, 203 - k)]
    for point in points:
        proof = mnc.certify(problem, point.astype(dtype))
        assert values[-k:].sum() <= proof.bound < np.inf
        assert_allclose(
            proof.bound - proof.gap, np.trace(point.T @ A @ point), atol=1e-4 if dtype == np.float32 else 1e-6
        )


@pytest.mark.parametrize("solver", [None, mnc.LBFGS()], ids=repr)
def test_relative_gap(solver, route):
    loose, tight, beyond = (
        mnc.solve(mnc.PCA(DIGITS, 5), solver, relative_gap=gap, seed=0) for gap in (1e-2, 1e-9, 1e-20)
    )
    assert loose.converged and loose.certificate.relative_gap <= 1e-2
    assert tight.converged and tight.certificate.relative_gap <= 1e-9
    assert beyond.status is mnc.Status.STALLED and "relative_gap" in beyond.message


def test_the_reported_gradient_is_the_true_one(route):
    problem = mnc.PCA(DIGITS, 5)
    result = mnc.solve(problem, tol=1e-4, seed=0)
    assert_allclose(
        result.gradient_norm, mnc.solve(problem, start=result.point, max_iterations=0).gradient_norm, atol=1e-10
    )
    assert not mnc.solve(problem, tol=1e-20, seed=0).converged


def test_sparse_data_stays_sparse(rng):
    data = scipy.sparse.random_array((30_000, 20_000), density=1e-4, rng=rng) * (1 / np.arange(1, 20_001))
    tracemalloc.start()
    result = mnc.solve(mnc.PCA(data, 2), seed=0)
    assert result.converged and result.certificate.relative_gap < 1e-8
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert_allclose(np.var(data @ result.point, axis=0, ddof=1), result.variances)


@pytest.mark.parametrize("rotate", [False, True])
def test_float32_with_one_huge_column(rotate, route, rng):
    data = rng.standard_normal((600, 200)) * [1e4, 3, 2.5, 2, *[1] * 196]
    data = (data @ mnc.Stiefel(200, 200).random_point(rng) if rotate else data).astype(np.float32)
    result = mnc.solve(mnc.PCA(data, 4), seed=0)
    assert result.converged and result.point.dtype == np.float32
    assert_allclose(result.variances, spectrum(data)[:-5:-1], rtol=1e-4)
    assert_allclose(np.var(data.astype(float) @ result.point, axis=0, ddof=1), result.variances, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"relative_gap": 1e-9}])
@pytest.mark.parametrize(
    "values", [[3, 3, 3, 3, 2, *np.linspace(0, 1, 2995)], [1, 2] * 1500, [1, 2, 3] * 1000, [0] * 3000]
)
def test_few_distinct_eigenvalues_in_a_large_matrix(values, options):
    values = np.array(values, float)
    check(mnc.PCA.from_matrix(scipy.sparse.diags_array(values), 4), values, **options)


def test_an_operator_may_reuse_its_output():
    values, buffer = 1 / np.arange(1, 3001), np.empty(3000)
    operator = LinearOperator((3000, 3000), lambda v: np.multiply(values, v.ravel(), out=buffer), dtype=float)
    check(mnc.PCA.from_matrix(operator, 5), values)


def with_nan(X):
    X = X.copy()
    X[17, 3] = np.nan
    return X


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda: mnc.PCA(with_nan(DIGITS)), ValueError, "row 17"),
        (lambda: mnc.PCA(scipy.sparse.csc_array(with_nan(DIGITS))), ValueError, "row 17"),
        (lambda: mnc.PCA.from_matrix(with_nan(np.eye(30))), ValueError, "row 17"),
        (lambda: mnc.PCA.from_matrix(np.triu(np.ones((5, 5)))), ValueError, "not symmetric"),
        (lambda: mnc.PCA.from_matrix(aslinearoperator(np.triu(np.ones((5, 5))))), ValueError, "not symmetric"),
        (lambda: mnc.PCA.from_matrix(DIGITS), ValueError, "square"),
        (lambda: mnc.PCA(DIGITS, 65), ValueError, "k is 65, expected 1 to 64"),
        (lambda: mnc.PCA(DIGITS, 0.9), TypeError, "k is 0.9"),
        (lambda: mnc.PCA(DIGITS[0]), ValueError, r"shape \(64,\)"),
        (lambda: mnc.PCA(DIGITS[:1]), ValueError, "two rows"),
        (lambda: mnc.PCA(pandas.DataFrame({"a": [1, 2], "b": ["x", "y"]})), TypeError, "'x'"),
        (lambda: mnc.PCA(np.ma.masked_equal([[1, 2], [3, -9]], -9)), ValueError, "row 1"),
        (lambda: mnc.PCA(pandas.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64")), ValueError, "row 1"),
        (lambda: mnc.PCA((DIGITS * 1e-23).astype(np.float32)), ValueError, "Rescale"),
        (lambda: mnc.PCA(DIGITS * 1e160), ValueError, "Rescale"),
        (lambda: mnc.PCA(DIGITS * 1j), TypeError, "complex"),
        (lambda: mnc.solve(mnc.Problem(mnc.Sphere(2), lambda x: x[0]), mnc.Lanczos()), TypeError, "Lanczos solves PCA"),
    ],
)
def test_bad_input_is_named(declare, error, message):
    with pytest.raises(error, match=message):
        declare()

import itertools
import tracemalloc

import numpy as np
import pandas
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import manifolds_nc as mnc
from manifolds_nc import Status
from manifolds_nc.solvers.oja import textbook
from problems import streams

DIGITS, LABELS = load_digits(return_X_y=True)
DATA = streams.rows("power law", 700, 12, 1, 0)


def loop(matrices, step, X):
    for k, A in enumerate(matrices, 1):
        Q, R = np.linalg.qr(X + (step(k) if callable(step) else step) * A @ X)
        X = Q * np.sign(np.diag(R))
    return X


def same(result, X):
    assert_allclose(*((result.point, X) if X.shape[1] == 1 else (result.point @ result.point.T, X @ X.T)), atol=1e-10)


def batches(data, size):
    return (data[i : i + size] for i in range(0, data.shape[0], size))


def start(k):
    return mnc.Stiefel(12, k).random_point(1)


@settings(max_examples=80)
@given(
    st.sampled_from([1, 3]),
    st.sampled_from([0.01, 5.0, lambda k: 2 / k, lambda k: 0.1 if k < 50 else 1e-3]),
    st.sampled_from([1, 1, 16]),
    st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    st.sampled_from([None, 1, 33]),
)
def test_given_steps_give_the_textbook_iterates(k, step, size, kind, arriving):
    problem = mnc.PCA(batches(kind(DATA), arriving) if arriving else kind(DATA), k, center=False)
    result = mnc.solve(problem, mnc.Oja(step, size), start=start(k))
    assert result.status is Status.COMPLETED
    same(result, loop([rows.T @ rows / len(rows) for rows in batches(DATA, size)], step, start(k)))


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("step", [1e-3, 1e3])
@pytest.mark.parametrize("form", ["blocks", "kernel", "sparse"])
def test_the_kernel_and_the_block_form_agree_and_do_not_overflow(k, step, form, monkeypatch):
    monkeypatch.setattr(textbook, "_COMPILED_FROM", 0 if form == "kernel" else 10**9)
    data = scipy.sparse.csr_array(DATA + 1) if form == "sparse" else DATA + 1
    result = mnc.solve(mnc.PCA(data, k), mnc.Oja(step, epochs=2), start=start(k))
    same(result, loop([np.outer(a, a) for a in DATA - DATA.mean(axis=0)] * 2, step, start(k)))


@pytest.mark.parametrize("k", [1, 3])
def test_a_stream_of_matrices(k):
    matrices = [rows.T @ rows - 1 for rows in batches(streams.rows("steep", 3000, 12, k, 0), 10)]
    same(
        mnc.solve(mnc.PCA.from_matrix(iter(matrices), k), mnc.Oja(0.01), start=start(k)), loop(matrices, 0.01, start(k))
    )
    result = mnc.solve(mnc.PCA.from_matrix(matrices, k), seed=0)
    best = np.linalg.eigvalsh(np.mean(matrices, axis=0))[-k:].sum()
    assert best * (1 - 2e-3) < result.cost <= best <= result.certificate.bound < best * (1 + 1e-9)


@pytest.mark.parametrize("k", [1, 3])
def test_one_matrix_is_projected_gradient_ascent(k):
    A = np.diag([-9.0, *np.arange(11)])
    problem = mnc.PCA.from_matrix(A, k)
    same(mnc.solve(problem, mnc.Oja(0.05), start=start(k), tol=0, max_iterations=9), loop([A] * 9, 0.05, start(k)))
    result = mnc.solve(problem, mnc.Oja(), seed=0)
    assert result.converged
    assert_allclose(result.variances, [10, 9, 8][:k])


@pytest.mark.parametrize(("spectrum", "k"), [("wide gap", 1), ("narrow gap", 2), ("power law", 3), ("steep", 4)])
def test_one_pass_is_nearly_as_good_as_exact_pca(spectrum, k):
    errors = []
    for seed in range(20):
        data = streams.rows(spectrum, 40_000, 20, k, seed) + 5
        found = mnc.solve(mnc.PCA(batches(data, 5000), k), seed=seed).point
        errors.append((streams.error(found), streams.error(streams.exact(data, k))))
    ours, exact = np.mean(errors, axis=0)
    assert ours < 2 * exact < 0.02


FORMS = {
    "uint8": lambda X: X.astype(np.uint8),
    "float32": lambda X: X.astype(np.float32),
    "offset": lambda X: X + 1e8,
    "large": lambda X: X * 1e6,
    "small": lambda X: X * 1e-6,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("streamed", [False, True])
def test_forms_of_the_same_data(form, streamed):
    def solve(data):
        return mnc.solve(mnc.PCA(batches(data, 100) if streamed else data, 3), mnc.Oja(), seed=0)

    result, clean = solve(FORMS[form](DIGITS)), solve(DIGITS)
    assert mnc.Grassmann(64, 3).dist(result.point.astype(float), clean.point) < 1e-3
    assert_allclose(result.mean, FORMS[form](DIGITS).mean(axis=0, dtype=float), rtol=1e-5)


@pytest.mark.parametrize("kind", [np.asarray, pandas.DataFrame, np.ndarray.tolist, scipy.sparse.csr_matrix])
def test_short_and_empty_batches(kind, rng):
    data = rng.permutation(DIGITS)
    pieces = map(kind, [data[:0], data[:1], data[1:3], data[:0], data[3:900], data[900:]])
    result = mnc.solve(mnc.PCA(pieces, 5), seed=0)
    explained = np.var(data @ result.point, axis=0, ddof=1)
    assert result.status is Status.COMPLETED and result.certificate is None
    assert explained.sum() > 0.99 * mnc.solve(mnc.PCA(data, 5)).cost
    assert_allclose(result.variances, explained, rtol=0.1)
    assert_allclose(result.mean, data.mean(axis=0))


def test_a_stream_may_give_single_rows_or_reuse_its_buffer():
    def refilled(buffer):
        for rows in batches(DATA, len(buffer)):
            buffer[:] = rows
            yield buffer

    sources = batches(DATA, 7), refilled(np.empty((7, 12))), iter(DATA)
    clean, reused, single = (mnc.solve(mnc.PCA(source, 2), seed=0).point for source in sources)
    assert_allclose(reused, clean)
    assert mnc.Grassmann(12, 2).dist(single, clean) < 0.02


@pytest.mark.parametrize("data", [np.full((300, 9), 0.1), np.outer(np.arange(300.0) % 7, np.arange(9)), DATA[:2]])
def test_degenerate_streams(data):
    result = mnc.solve(mnc.PCA(list(batches(data, 50)), 3), seed=0)
    assert_allclose(result.point.T @ result.point, np.eye(3), atol=1e-12)
    assert_allclose(result.cost, np.trace(np.cov(data.T)), atol=1e-12, rtol=1e-3)


def test_rows_sorted_by_class_show_what_they_cost():
    data, best = DIGITS[np.argsort(LABELS, kind="stable")], mnc.solve(mnc.PCA(DIGITS, 3)).cost
    for source in (data, list(batches(data, 100))):
        result = mnc.solve(mnc.PCA(source, 3), mnc.Oja(), seed=0)
        assert_allclose(result.cost, np.var(data @ result.point, axis=0, ddof=1).sum())
        assert_allclose(result.certificate.gap, best - result.cost, atol=1e-6)
        assert not result.converged and result.cost > 0.8 * best


def test_a_list_of_batches_takes_every_solver():
    result = mnc.solve(mnc.PCA(list(batches(DIGITS + 1e8, 500)), 3), mnc.Lanczos())
    assert result.converged and result.certificate.relative_gap < 1e-8
    assert_allclose(result.cost, mnc.solve(mnc.PCA(DIGITS, 3)).cost)


def test_an_endless_stream_can_be_stopped():
    result = mnc.solve(mnc.PCA(itertools.cycle([DATA]), 2), callback=lambda state: state.iteration == 30, seed=0)
    assert (result.status, result.iterations) == (Status.STOPPED, 30)
    assert_allclose(result.cost, mnc.solve(mnc.PCA(DATA, 2)).cost, rtol=0.02)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float32, 1e4), (np.uint8, 0)])
@pytest.mark.parametrize("solver", [None, mnc.Oja()], ids=repr)
def test_a_memory_map_is_not_loaded(dtype, offset, solver, tmp_path):
    data = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", dtype, (200 * 1797, 64))
    data.reshape(200, 1797, 64)[:] = DIGITS + offset
    tracemalloc.start()
    result = mnc.solve(mnc.PCA(data, 10), solver, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6 and result.converged == (solver is None)
    assert_allclose(result.cost, 887.457621224 * 1796 / 1797, rtol=1e-3)


def with_nan():
    return [DATA, np.where(np.arange(700)[:, None] == 17, np.nan, DATA)]


def twice():
    problem = mnc.PCA(iter([DATA]))
    return mnc.solve(problem), mnc.solve(problem)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mnc.solve(mnc.PCA(with_nan())), ValueError, "row 717"),
        (lambda: mnc.solve(mnc.PCA([DATA, DATA[:, :5]])), ValueError, "row 700 has 5 columns, expected 12"),
        (lambda: mnc.PCA(iter([])), ValueError, "empty"),
        (twice, ValueError, "has been read"),
        (lambda: mnc.solve(mnc.PCA(iter([DATA])), mnc.Oja(epochs=2)), ValueError, "only once"),
        (lambda: mnc.solve(mnc.PCA(iter([DATA])), starts=2), ValueError, "only once"),
        (lambda: mnc.solve(mnc.PCA(iter([DATA])), mnc.LBFGS()), TypeError, "only Oja"),
        (lambda: mnc.solve(mnc.PCA(iter([DATA])), tol=1e-3), ValueError, "cannot test tol"),
        (lambda: mnc.solve(mnc.PCA(DATA), mnc.Oja(lambda k: 9 - k)), ValueError, r"step\(9\) is 0"),
        (lambda: mnc.solve(mnc.Problem(mnc.Sphere(2), np.sum), mnc.Oja()), TypeError, "Oja solves PCA"),
        (lambda: mnc.Oja(batch_size=0), ValueError, "batch_size"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


LONG = np.random.default_rng(0).standard_normal((20_000, 20)) / np.arange(1, 21)


def outlier(row):
    return LONG + 1000 * np.outer(np.arange(20_000) == row, np.arange(20) == 7)


@pytest.mark.parametrize(
    ("pieces", "options", "tolerance"),
    [
        (lambda: batches((LONG * [1e4, *[1] * 19]).astype(np.float32), 500), {}, 0.05),
        (lambda: batches(outlier(15_000), 500), {}, 0.4),
        (lambda: batches(outlier(19_990), 500), {}, 0.6),
        (lambda: [LONG[:3]], {}, 1e-9),
        (lambda: [LONG + 3], {"batch_size": 20_000}, 1e-6),
        (lambda: [(LONG[:1] + 1e6).astype(np.float32), LONG[1:] + 1e6], {}, 0.05),
        (lambda: [LONG[0], LONG[:0], LONG[1:]], {}, 0.05),
        (lambda: (row for _, row in pandas.DataFrame(LONG[:1500]).iterrows()), {}, 0.15),
    ],
    ids=["huge column", "outlier", "late outlier", "three rows", "one block", "mixed types", "a row first", "series"],
)
def test_awkward_streams(pieces, options, tolerance):
    data = np.vstack([np.asarray(piece, float) for piece in pieces()])
    values, vectors = np.linalg.eigh(np.cov(data.T))
    for source in (iter(pieces()), list(pieces())):
        result = mnc.solve(mnc.PCA(source, 2), mnc.Oja(**options), seed=0)
        assert mnc.Grassmann(20, 2).dist(result.point.astype(float), vectors[:, -2:]) < 0.1
        assert_allclose(result.variances, values[:-3:-1], rtol=tolerance)


@pytest.mark.parametrize("k", [1, 2])
def test_wide_sparse_rows(k, rng):
    entries = np.repeat(np.arange(5000), 3), (20_000 * rng.random(15_000) ** 12).astype(int)
    data = scipy.sparse.csr_array((np.ones(15_000), entries), shape=(5000, 20_000))
    problem = mnc.PCA(data, k)
    assert mnc.solve(problem, mnc.Oja(), seed=0).cost > 0.998 * mnc.solve(problem).cost
    sparse, dense = (
        mnc.solve(mnc.PCA(x, k), mnc.Oja(0.01), seed=0) for x in (data[:, :1000], data[:, :1000].toarray())
    )
    same(sparse, dense.point)


def test_columns_that_change_places_are_refused():
    frame = pandas.DataFrame(DATA[:, :2], columns=["a", "b"])
    with pytest.raises(ValueError, match="batch 1 has the columns"):
        mnc.solve(mnc.PCA([frame, frame[["b", "a"]]]))


def test_a_step_that_finds_the_wrong_end_has_not_converged():
    result = mnc.solve(mnc.PCA.from_matrix(np.diag([1, 0.5, 0, -10])), mnc.Oja(1.0), seed=0)
    assert result.status is Status.STALLED and "shorter step" in result.message


def test_a_seed_repeats_the_run_on_a_list():
    problem = mnc.PCA(list(batches(DATA + 1, 100)), 2)
    np.testing.assert_array_equal(*(mnc.solve(problem, seed=0).point for _ in range(2)))

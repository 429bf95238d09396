"""Estimators, readers, diagnostics, sampling, kernels and saved files."""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.neural_network import MLPClassifier, MLPRegressor

import manifolds_nc as mnc
from problems import semidefinite, streams

from .case import Case, Trial, ladder, near

FOLDER = TemporaryDirectory()
PATH = Path(FOLDER.name) / "file"


def online_pca(batches, n, dtype, rng):
    data = streams.rows("wide gap", n, 100, 5, rng.integers(100)).astype(dtype)
    exact = streams.error(streams.exact(data, 5))

    def fit(estimator, **options):
        model = estimator(5, **options)
        for rows in np.array_split(data, max(n // 500, 1)) if batches else [data]:
            (model.partial_fit if batches else model.fit)(rows)
        return model.components_.T

    peer = IncrementalPCA if batches else PCA
    return Trial(
        partial(fit, mnc.sklearn.OnlinePCA, random_state=0),
        lambda X: streams.error(X) < (3 if batches else 1.01) * exact and X.dtype == dtype,
        {peer.__name__: [partial(fit, peer)]},
    )


def network(estimator, peer, n, dtype, rng):
    """Each gets the fewest iterations that score within 0.01 of our default on new rows."""
    x = rng.standard_normal((n + 2000, 5))
    y = abs(x[:, 0]) - x[:, 1] + 0.1 * rng.standard_normal(len(x))
    y = y > 0.8 if peer is MLPClassifier else y

    def run(iterations=1000):
        with warnings.catch_warnings(action="ignore"):
            return getattr(mnc.sklearn, estimator)(20, max_iter=iterations, random_state=0).fit(x[:n], y[:n])

    def theirs(solver, iterations):
        return peer(hidden_layer_sizes=(20,), solver=solver, max_iter=iterations, random_state=0).fit(x[:n], y[:n])

    enough = max(run().score(x[n:], y[n:]) - 0.01, 0.9)
    steps = 10, 20, 50, 100, 200, 500, 1000
    peers = {solver: ladder(partial(theirs, solver), steps) for solver in ("lbfgs", "adam")}

    def right(model):
        return model.score(x[n:], y[n:]) >= enough

    return Trial(next(call for call in ladder(run, steps) if right(call())), right, peers)


def table_readers(skip, assemble):
    """Peers that read the columns below `skip` lines, and check nothing."""
    return {
        "loadtxt": [lambda: assemble(*np.loadtxt(PATH, skiprows=skip).T)],
        "pandas": [lambda: assemble(*pd.read_csv(PATH, sep=" ", skiprows=skip, header=None).to_numpy().T)],
    }


def graph_file(market, n, dtype, rng):
    graph = semidefinite.random_graph(n // 5, n, rng)
    half = scipy.sparse.tril(graph, format="coo")

    def assemble(i, j, weights):
        half = scipy.sparse.csr_array((weights, (i.astype(np.int32) - 1, j.astype(np.int32) - 1)), graph.shape, float)
        return half + half.T

    head = f"%%MatrixMarket matrix coordinate real symmetric\n{n // 5} " * market + f"{n // 5} {half.nnz}"
    np.savetxt(PATH, np.c_[half.row + 1, half.col + 1, half.data], "%d", header=head, comments="")
    peers = {"mmread": [lambda: scipy.io.mmread(PATH).tocsr()]} if market else table_readers(1, assemble)
    return Trial(partial(mnc.read_graph, PATH), lambda found: not (found - graph).count_nonzero(), peers)


def sdpa_file(n, dtype, rng):
    """Ten entries a matrix. Our time includes building the `SDP`, and the peers' only its two sparse matrices."""
    order, matrix = n // 10, np.arange(n) // 10
    i = (matrix + np.arange(n) % 10) % order
    i, j = np.sort([i, (i + 1 + matrix % 3) % order], axis=0)
    values, Y = rng.standard_normal(n).round(6), rng.standard_normal((order, 2))
    head = f"{order - 1}\n1\n{order}\n" + "1 " * (order - 1)
    np.savetxt(PATH, np.c_[matrix, np.ones(n), i + 1, j + 1, values], "%d %d %d %d %.6f", header=head, comments="")

    def assemble(matrix, _, i, j, values):
        matrix, i, j = matrix.astype(int), i.astype(int) - 1, j.astype(int) - 1
        places = np.tile(matrix, 2), np.append(i * order + j, j * order + i)
        rows = scipy.sparse.csr_array((np.tile(values, 2), places), (order, order**2))
        return rows[:1].reshape(order, order).tocsr(), rows[1:]

    def right(found):
        cost = found.cost(Y) if isinstance(found, mnc.SDP) else np.vdot(Y, found[0] @ Y)
        return np.isclose(cost, 2 * values[:10] @ np.sum(Y[i[:10]] * Y[j[:10]], axis=1))

    return Trial(partial(mnc.read_sdpa, PATH), right, table_readers(4, assemble))


def diagnostic(check, n, dtype, rng):
    """On a convex quadratic of n variables, whose least curvature is 1."""
    weights = np.linspace(1, 10, n, dtype=dtype)
    problem = partial(mnc.Problem, mnc.Euclidean(n), lambda x: weights @ x**2 / 2)
    if check is mnc.least_curvature:
        return Trial(lambda: check(problem(), weights), near(1, dtype))
    return Trial(lambda: check(problem()), bool)


def laws(n, dtype, rng):
    return Trial(lambda: mnc.check_manifold(mnc.SPD(n)), bool)


def draws(n, dtype, rng):
    """From a von Mises–Fisher law, whose mean is known."""
    return Trial(
        lambda: mnc.sample(mnc.Problem(mnc.Sphere(3), lambda x: -3 * x[2]), chains=n, seed=0, dtype=dtype).points,
        lambda points: points.dtype == dtype and abs(points[..., 2].mean() - 1 / np.tanh(3) + 1 / 3) < 0.1 / n**0.5,
    )


def kernel(finite, n, dtype, rng):
    """The kernel at width 500 and its limit must be close."""
    (model, params), x = mnc.mlp([10, 500, 500, 1], seed=rng), rng.standard_normal((n, 10)).astype(dtype)
    pair = (
        partial(mnc.infinite_width_kernel, x),
        partial(mnc.tangent_kernel, model, [p.astype(dtype) for p in params], x),
    )
    close = near(pair[not finite](), dtype, 0.3)
    return Trial(pair[finite], lambda K: K.dtype == dtype and close(K))


def saved(n, dtype, rng):
    problem = mnc.Problem(mnc.Sphere(n), lambda x: x[0])
    result = mnc.solve(problem, max_iterations=3, seed=0, dtype=dtype)

    def run():
        result.save(PATH)
        return mnc.load(PATH).point

    def numpy():
        np.savez(path := PATH.with_suffix(".npz"), point=result.point, **result.history)
        with np.load(path) as arrays:
            return dict(arrays)["point"]

    return Trial(run, lambda x: x.dtype == dtype and np.array_equal(x, result.point), {"savez": [numpy]})


CHECKS = mnc.check_gradient, mnc.check_hessian, mnc.check_convexity, mnc.least_curvature
CASES = {
    "OnlinePCA.fit on n × 100": Case(partial(online_pca, False), 1000, 10_000),
    "OnlinePCA.partial_fit on n × 100": Case(partial(online_pca, True), 1000, 5000),
    "TwoLayerRegressor on n × 5": Case(partial(network, "TwoLayerRegressor", MLPRegressor), 200, 500, False),
    "TwoLayerClassifier on n × 5": Case(partial(network, "TwoLayerClassifier", MLPClassifier), 200, 500, False),
    "read_graph, n edges": Case(partial(graph_file, False), 100, 10_000, False),
    "read_graph, n edges in Matrix Market": Case(partial(graph_file, True), 100, 10_000, False),
    "read_sdpa, n entries": Case(sdpa_file, 200, 5000, False),
    **{f"{check.__name__}, n variables": Case(partial(diagnostic, check), 10, 1000) for check in CHECKS},
    "check_manifold, SPD(n)": Case(laws, 3, 10, False),
    "sample, n chains on a sphere": Case(draws, 4, 30),
    "tangent_kernel of n rows": Case(partial(kernel, True), 10, 200),
    "infinite_width_kernel of n rows": Case(partial(kernel, False), 10, 200),
    "save and load, n entries": Case(saved, 10, 300_000),
}

"""The models, by their default solvers unless told otherwise."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier

import manifolds_nc as mnc
from problems import geometric, semidefinite, streams

from ..batches import METRICS, geomstats_space
from .case import Case, Trial, ladder, near

PENALTY, EPOCHS = 1e-3, (1, 2, 3, 5, 10, 20, 40, 80)


def linear(loss, n, dtype, rng, solver=None):
    """`SGD` and `Adam`, like their peer, get the fewest epochs that come within 1% of the least cost."""
    x = (rng.standard_normal((n, 50)) / np.arange(1, 51) ** 0.5).astype(dtype)
    scores, alpha = x @ rng.standard_normal((50, 5)) + rng.gumbel(size=(n, 5)), 2 * n * PENALTY
    y = {"squared": scores[:, 0].astype(dtype), "logistic": scores[:, 0] > scores[:, 1]}.get(loss, scores.argmax(1))

    def fit(method, tol, x=x):
        if loss == "squared":
            model = Ridge(alpha, solver=method)
        elif method == "SGDClassifier":  # here `tol` is its number of epochs
            model = SGDClassifier("log_loss", alpha=2 * PENALTY, max_iter=tol, tol=None, fit_intercept=False)
            return model.set_params(random_state=0).fit(x, y).coef_[0]
        else:
            model = LogisticRegression(C=1 / alpha, solver=method, random_state=0)
        return model.set_params(fit_intercept=False, tol=tol, max_iter=1000).fit(x, y).coef_.T.squeeze()

    def run(solver):
        return mnc.solve(mnc.LinearModel(x, y, loss, PENALTY), solver, seed=0)

    def logistic(w):
        return np.logaddexp(0, (1 - 2 * y) * (x @ w)).mean() + PENALTY * w @ w

    methods = ["cholesky", "sparse_cg"] if loss == "squared" else ["newton-cholesky", "newton-cg", "lbfgs"]
    optimum = fit(methods[0], 1e-12, x.astype(float))
    if not isinstance(solver, mnc.SGD | mnc.Adam):
        peers = {method: ladder(partial(fit, method)) for method in (["sag"] if solver else methods)}
        return Trial(partial(run, solver), near(optimum, dtype), peers)

    def right(w):
        return logistic(w) < 1.01 * logistic(optimum)

    runs = ladder(run, [type(solver)(epochs=epochs) for epochs in EPOCHS])
    peers = {"SGDClassifier": ladder(partial(fit, "SGDClassifier"), EPOCHS)}
    return Trial(next((call for call in runs if right(call().point)), runs[-1]), right, peers, "COMPLETED", np.inf)


def pca(n, dtype, rng):
    data = streams.rows("power law", 3000, n, 5, rng.integers(100)).astype(dtype)
    exact = streams.exact(data, 5)
    return Trial(lambda: mnc.solve(mnc.PCA(data, 5), seed=0), lambda X: near(exact @ exact.T, dtype)(X @ X.T))


def mean(manifold, metric, n, dtype, rng):
    """The steps from the mean to the points add up to zero."""
    centre = manifold.random_point(rng)
    steps = manifold.random_tangent_vector(np.broadcast_to(centre, (n // 3, *centre.shape)), rng) / 4
    points = manifold.exp(centre, np.concatenate([2 * steps, -steps, -steps])).astype(dtype)

    space, convert, _ = geomstats_space(manifold, metric)
    converted = convert(points)

    def geomstats(tol):
        from geomstats.learning.frechet_mean import FrechetMean

        found = FrechetMean(space).set(epsilon=tol**2 / space.dim, max_iter=100).fit(converted).estimate_
        return found if found.shape == centre.shape else Rotation.from_rotvec(found).as_matrix()

    def pyriemann(tol):
        from pyriemann.geometry import mean

        return getattr(mean, f"mean_{METRICS[metric]}")(points, **{"tol": tol} if "bures" in metric else {})

    return Trial(
        lambda: mnc.solve(mnc.KarcherMean(points, manifold), seed=0),
        near(centre, dtype),
        {"pyRiemann": ladder(pyriemann)} if metric else {"geomstats": ladder(geomstats)},
    )


def geometric_program(n, dtype, rng):
    arrays = geometric.as_arrays(*geometric.random_terms(n, rng, 10))
    return Trial(lambda: mnc.solve(mnc.GeometricProgram.from_arrays(*arrays)), gap=1e-6)


def ellipsoid(n, dtype, rng):
    points, X = rng.standard_normal((n, 5)), mnc.spd_variable("X", 5)
    return Trial(lambda: mnc.solve(mnc.GeometricProgram(X.det() ** -0.5, [X.quad(points) <= 1])), gap=1e-6)


def max_cut(n, dtype, rng, solver=None):
    graph = semidefinite.random_graph(n, 5 * n, rng).astype(dtype)
    return Trial(lambda: mnc.solve(mnc.MaxCut(graph), solver, seed=0))


def program(n, dtype, rng):
    """Built beforehand. In float32 it can crawl on long after it has four digits, so its steps are limited."""
    problem, optimum = semidefinite.planted(n, 2 * n, 2, rng)
    return Trial(
        lambda: mnc.solve(problem, seed=0, dtype=dtype, max_iterations=100),
        lambda Y: abs(problem.cost(Y) - optimum) < (1e-5 if dtype is np.float64 else 1e-3) * (1 + abs(optimum)),
        endings="CONVERGED" if dtype is np.float64 else "CONVERGED MAX_ITERATIONS",
    )


def quadratic_net(n, dtype, rng):
    x = rng.standard_normal((n, 20)).astype(dtype)
    y = x[:, 0] ** 2 + x[:, 1] ** 2
    return Trial(lambda: mnc.solve(mnc.QuadraticNet(x, y, 5, penalty=0.1), seed=0))


def two_layers(n, dtype, rng):
    x = rng.standard_normal((n, 5)).astype(dtype)
    y = abs(x[:, 0]) - np.maximum(x[:, 1], 0)
    net = partial(mnc.TwoLayerNet, x, y, 20)
    return Trial(
        lambda: mnc.solve(net(), seed=0, max_iterations=100),
        lambda neurons: near(y, dtype, 0.05)(net().predict(neurons, x)),
        endings="CONVERGED MAX_ITERATIONS",
    )


def teacher_student(n, dtype, rng):
    problem = partial(mnc.TeacherStudent, rng.standard_normal((3, 5)).astype(dtype), n)
    return Trial(
        lambda: mnc.solve(problem(), seed=0, max_iterations=100),
        lambda neurons: problem().cost(neurons) < 1e-3,
        endings="CONVERGED MAX_ITERATIONS",
    )


def lazy(n, dtype, rng):
    (model, params), x = mnc.mlp([10, n, 1], "erf", seed=rng), rng.standard_normal((20, 10)).astype(dtype)
    problem = partial(mnc.LazyTraining, model, tuple(p.astype(dtype) for p in params), x, x[:, 0], 10)
    return Trial(lambda: mnc.solve(problem(), seed=0), lambda w: near(x[:, 0], dtype)(problem().predict(w, x)))


MEANS = [(mnc.Sphere(10), None), (mnc.Hyperbolic(10), None), (mnc.SpecialOrthogonal(3), None)]
MEANS += [(mnc.SPD(10, metric), metric) for metric in METRICS]
CASES = {
    **{f"LinearModel, {loss} on n × 50": Case(partial(linear, loss), 200, usual)
       for loss, usual in [("squared", 10_000), ("logistic", 5000), ("cross-entropy", 2000)]},
    "PCA by Lanczos, 5 components of 3000 × n": Case(pca, 10, 100),
    **{f"KarcherMean, n points of {space}": Case(partial(mean, space, metric), 12, 150) for space, metric in MEANS},
    "GeometricProgram by InteriorPoint, n variables": Case(geometric_program, 10, 200, float32=False),
    "GeometricProgram, an ellipsoid round n points": Case(ellipsoid, 20, 200, float32=False),
    "MaxCut by BurerMonteiro, n vertices": Case(max_cut, 20, 200),
    "SDP of order n, 2n constraints": Case(program, 4, 5),
    "QuadraticNet on n × 20": Case(quadratic_net, 100, 1000),
    "TwoLayerNet by ParticleDescent, 100 steps on n × 5": Case(two_layers, 100, 1000),
    "TeacherStudent, 100 steps at width n": Case(teacher_student, 10, 30),
    "LazyTraining at width n": Case(lazy, 50, 300),
}  # fmt: skip

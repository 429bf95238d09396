import autograd.numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc import Status
from manifolds_nc.backend import trees
from problems import streams
from tests.shared import MANIFOLDS, USERS, form

X = streams.rows("linear", 300, 5, 1, 0) + 0.1
Y = X @ np.arange(5.0) + np.random.default_rng(0).standard_normal(300)
BEST = np.linalg.lstsq(X, Y)[0]
each = pytest.mark.parametrize(
    "solver", [mnc.SGD(epochs=60), mnc.SGD(momentum=0.9, epochs=60), mnc.Adam(epochs=60), mnc.SVRG()], ids=repr
)


def squares(w, x, y):
    return np.mean((mnc.linalg.matmul(x, w) - y) ** 2)


def least_squares(loss=squares, data=(X, Y), **options):
    return mnc.FiniteSum(mnc.Euclidean(5), loss, data, **options)


@each
@pytest.mark.parametrize("scale", [1e-9, 1, -1e9])
def test_default_steps_need_no_scale(solver, scale):
    problem = least_squares(lambda w, x, y: scale * squares(w, x, y), maximize=scale < 0)
    result = mnc.solve(problem, solver, seed=0)
    assert result.status is (Status.CONVERGED if isinstance(solver, mnc.SVRG) else Status.COMPLETED)
    assert_allclose(result.cost, scale * squares(result.point, X, Y))
    assert_allclose(result.cost, scale * squares(BEST, X, Y), rtol=1e-13 if result.converged else 0.03)


@each
@pytest.mark.parametrize("M", MANIFOLDS + USERS, ids=repr)
def test_every_manifold(solver, M, rng):
    target = M.random_point(rng)

    def loss(*args, **named):
        point = named or (args[:-1] if isinstance(M, mnc.Product) else args[0])
        return np.mean(np.sum((form(M, point) - args[-1]) ** 2, axis=1))

    noise = 0.1 * rng.standard_normal((32, len(form(M, target))))
    problem = mnc.FiniteSum(M, loss, form(M, target) + np.concatenate([noise, -noise]))
    start = M.retraction(target, 0.2 * M.random_tangent_vector(target, rng))
    result = mnc.solve(problem, solver, start=start, seed=0, max_iterations=300)
    assert M.contains(result.point)
    assert np.linalg.norm(form(M, result.point) - form(M, target)) < 0.3 * np.linalg.norm(
        form(M, start) - form(M, target)
    )


def test_full_batches_follow_the_textbook_loops():
    sgd = mnc.solve(least_squares(), mnc.SGD(lambda k: 0.1 / k, 300, 0.5, epochs=6), start=np.ones(5))
    adam = mnc.solve(least_squares(), mnc.Adam(0.1, 300, epochs=6), start=np.ones(5))
    w, v, u, m, s = np.ones(5), 0, np.ones(5), 0, 0
    for k in range(1, 7):
        v = 0.5 * v + 2 * X.T @ (X @ w - Y) / 300
        w = w - 0.1 / k * v
        g = 2 * X.T @ (X @ u - Y) / 300
        m, s = 0.9 * m + 0.1 * g, 0.999 * s + 0.001 * g * g
        u = u - 0.1 * m / (1 - 0.9**k) / np.sqrt(s / (1 - 0.999**k))
    assert_allclose([sgd.point, adam.point], [w, u], rtol=1e-7)
    assert sgd.iterations == 6 and np.isfinite(sgd.history["cost"][1:]).all()


def test_the_loss_is_recorded_once_for_each_size_of_batch():
    sizes = []
    mnc.solve(least_squares(lambda w, x, y: sizes.append(len(y)) or squares(w, x, y)), mnc.SGD(0.01, 7, epochs=20))
    assert (sizes.count(7), sizes.count(6), sizes.count(300)) == (2, 2, 1)


@pytest.mark.parametrize(
    ("loss", "data"),
    [
        (squares, (scipy.sparse.csr_array(X), Y)),
        (lambda w, x, y: np.mean((np.dot(x, w) - y) ** 2) if y[0] > 0 else squares(w, x, y), (X, Y)),
        (lambda w, i: squares(w, X[i], Y[i]), np.arange(300)),
        (lambda w, x, y: squares(w, np.asarray(x).astype(float), y.copy()), (X.tolist(), Y)),
        (lambda w, x, y: np.mean((np.outer(x @ w, np.ones(2))[np.arange(len(y)), (y > 0) * 1] - y) ** 2), (X, Y)),
    ],
)
def test_no_batch_is_frozen_into_the_recording(loss, data):
    plain, other = (mnc.solve(p, mnc.SGD(0.05, epochs=2), seed=0) for p in (least_squares(), least_squares(loss, data)))
    assert_allclose(other.point, plain.point)


def test_a_callback_may_change_the_loss():
    shift = [0.0]
    problem = least_squares(lambda w, x, y: squares(w - shift[0], x, y))
    for solver in (mnc.SGD(epochs=200), mnc.SVRG()):
        shift[0] = 0.0
        result = mnc.solve(problem, solver, seed=0, callback=lambda state: shift.insert(0, 1.0))
        assert_allclose(result.point, BEST + 1, atol=0.15)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_vr_pca_converges_linearly(k, kind):
    result = mnc.solve(mnc.PCA(kind(streams.rows("power law", 2000, 20, k, 0) + 1), k), mnc.SVRG(), seed=0)
    assert result.converged and result.iterations < 40 and result.certificate.relative_gap < 1e-10


@each
def test_float32(solver):
    result = mnc.solve(least_squares(data=(X.astype(np.float32), Y.astype(np.float32))), solver, seed=0)
    assert trees.leaves(result.point)[0].dtype == np.float32
    assert_allclose(result.cost, squares(BEST, X, Y), rtol=0.03)


@pytest.mark.parametrize("solver", [mnc.SGD(1e3, epochs=99), mnc.SVRG(1e3)], ids=repr)
def test_divergence_leaves_the_last_good_point(solver):
    result = mnc.solve(least_squares(), solver, seed=0)
    assert result.status is Status.NON_FINITE and np.isfinite(result.point).all()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="same positive number of rows"):
        least_squares(data=(X, Y[1:]))
    with pytest.raises(TypeError, match="SGD solves a FiniteSum"):
        mnc.solve(mnc.Problem(mnc.Sphere(2), np.sum), mnc.SGD())
    with pytest.raises(ValueError, match="momentum"):
        mnc.SGD(momentum=1)


@pytest.mark.parametrize("solver", [mnc.SGD(), mnc.SGD(momentum=0.9), mnc.SVRG(epochs=10)], ids=repr)
def test_a_row_of_high_leverage_does_not_make_it_diverge(solver):
    for seed in range(5):
        x = np.random.default_rng(seed).standard_normal((1000, 5))
        model = mnc.LinearModel(x * np.where(np.arange(1000) == 3, 100, 1)[:, None], np.sin(x[:, 0]))
        assert mnc.solve(model, solver, seed=seed).cost < model.cost(np.zeros(5), *model.data)


@pytest.mark.parametrize("solver", [mnc.SGD(), mnc.Adam(), mnc.SVRG(epochs=10)], ids=repr)
@pytest.mark.parametrize("scale", [1, 100])
def test_an_answer_far_from_the_start_is_reached(solver, scale, rng):
    x, w = rng.standard_normal((1000, 5)), scale * np.arange(5.0)
    assert_allclose(mnc.solve(mnc.LinearModel(x, x @ w), solver, seed=0).point, w, atol=0.02 * scale)


def test_a_tolerance_ends_the_epochs_early():
    result = mnc.solve(least_squares(), mnc.SGD(epochs=500), tol=0.1, seed=0)
    assert result.converged and result.iterations < 500
    assert np.linalg.norm(2 * X.T @ (X @ result.point - Y) / 300) <= 0.1

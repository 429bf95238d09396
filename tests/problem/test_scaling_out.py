import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import autograd.numpy as np
import dask.array as da
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import manifolds_nc as mnc
from tests.models.listed import COVARIANCES, X, y


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def regression(cut, weight=(1.0,)):
    def loss(w, x, y):
        return np.mean(np.logaddexp(x @ w - y, y - x @ w)) + weight[0] * w @ w

    return mnc.FiniteSum(mnc.Euclidean(6), loss, (cut(X), y))


PROBLEMS = {
    "sum": regression,
    "pca": lambda cut: mnc.PCA(cut(X + 1e7), 2),
    "pca by products": lambda cut: mnc.PCA(cut(np.tile(X, 400)[:, :2100]), 2),
    "mean": lambda cut: mnc.KarcherMean(cut(COVARIANCES), weights=y[:20] ** 2),
}


def cut(array):
    return da.from_array(array, (len(array) * 2 // 5, *[4 + array.shape[1] // 2] * (array.ndim - 1)))


@pytest.mark.parametrize("name", PROBLEMS)
def test_dask_arrays_give_the_same_answer(name, client):
    result, expected = (mnc.solve(PROBLEMS[name](f), seed=0) for f in (cut, np.asarray))
    assert result.converged and result.cost == pytest.approx(expected.cost, rel=1e-9)
    assert_allclose(result.point, expected.point, atol=1e-6)
    assert not expected.certificate or result.certificate.bound == pytest.approx(expected.certificate.bound, rel=1e-7)


def test_only_points_travel(client):
    rows = da.random.default_rng(0).standard_normal((200_000, 5), chunks=(50_000, 5))
    problem = mnc.FiniteSum(mnc.Sphere(5), lambda w, x: np.mean((x @ w) ** 2), rows)
    before = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    assert mnc.solve(problem, mnc.TrustRegions(), seed=0, max_iterations=2).iterations == 2
    after = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    assert sum(after.values()) - sum(before.values()) < rows.nbytes / 8


def test_a_loss_that_a_callback_changes(client):
    weight = [9.0]
    result = mnc.solve(regression(cut, weight), seed=0, callback=lambda state: weight.__setitem__(0, 1.0))
    assert result.converged and result.cost == pytest.approx(mnc.solve(regression(np.asarray)).cost)


def test_bad_rows_are_named(client):
    bad = X.copy()
    bad[250, 1] = np.nan
    with pytest.raises(ValueError, match="row 250"):
        mnc.PCA(cut(bad))
    with pytest.raises(ValueError, match=r"points\[8:\]\[1\] is not positive"):
        mnc.KarcherMean(cut(COVARIANCES * (1 - 2 * (np.arange(20) == 9))[:, None, None]))
    with pytest.raises(TypeError, match="in memory"):
        mnc.solve(regression(cut), mnc.SGD())


@pytest.mark.parametrize("name", ["sum", "pca", "mean"])
def test_a_closed_client_is_named(name, client):
    with Client(client.scheduler.address):
        problem = PROBLEMS[name](cut)
    with pytest.raises(ValueError, match="client that held the data has closed"):
        mnc.solve(problem)


@pytest.mark.parametrize("kind", ["threads", "processes", "dask"])
def test_an_executor_changes_nothing(kind, request, tmp_path):
    problem = mnc.Problem(mnc.Euclidean(3), lambda x: np.sum(np.cos(5 * x) + x * x / 9))
    pools = {
        "threads": lambda: ThreadPoolExecutor(2),
        "processes": lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
        "dask": lambda: Client(request.getfixturevalue("client").scheduler.address, set_as_default=False),
    }
    expected, few = mnc.solve(problem, starts=5, seed=0), {"chains": 3, "draws": 20, "warmup": 20, "seed": 0}
    branching = mnc.Problem(mnc.Euclidean(2), lambda x: x @ x * (1 if x[0] > 0 else 2))
    with pools[kind]() as executor:
        draws = mnc.sample(branching, executor=executor, **few)
        result = mnc.solve(problem, starts=5, seed=0, executor=executor, checkpoint=tmp_path / "run")
    assert_array_equal([run.point for run in result.runs], [run.point for run in expected.runs])
    assert_array_equal(draws.points, mnc.sample(branching, **few).points)
    assert len(set(draws.cost[:, -1])) == 3
    assert len({run.cost for run in result.runs}) > 1 and len(mnc.load(tmp_path / "run").runs) == 5


def test_killing_a_worker_changes_nothing(client):
    def kill(state):
        if state.iteration == 2:
            os.kill(pids[0], signal.SIGKILL)

    problem, pids = regression(cut), list(client.run(os.getpid).values())
    expected = mnc.solve(problem, seed=0)
    result = mnc.solve(problem, seed=0, callback=kill)
    assert result.converged and pids[0] not in client.run(os.getpid).values()
    assert_array_equal(result.point, expected.point)

import numpy as np
import pytest

import manifolds_nc as mnc

X, BOWL = np.arange(12.0).reshape(4, 3), mnc.Problem(mnc.Euclidean(2), lambda x: x @ x)
COUNTS = {
    "starts": lambda n: mnc.solve(BOWL, starts=n),
    "keep_every": lambda n: mnc.solve(BOWL, keep_every=n),
    "chains": lambda n: mnc.sample(BOWL, chains=n),
    "warmup": lambda n: mnc.sample(BOWL, warmup=n),
    "epochs": lambda n: mnc.SGD(epochs=n),
    "batch_size": lambda n: mnc.Oja(batch_size=n),
    "k": lambda n: mnc.PCA(X, n),
    "rank": lambda n: mnc.MaxCut(np.ones((3, 3)), n),
    "width": lambda n: mnc.TwoLayerNet(X, X[:, 0], n),
}


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize(("n", "error"), [(2.5, TypeError), (2.5, ValueError), (True, TypeError), (-1, ValueError)])
def test_every_count_is_refused_alike(name, n, error):
    with pytest.raises(error, match=f"{name} is {n}, expected an integer of at least"):
        COUNTS[name](n)


@pytest.mark.parametrize("model", [mnc.LinearModel, lambda x, y: mnc.QuadraticNet(x, y, 2)])
def test_finite_data_whose_squares_overflow_gives_no_warning(model):
    assert model(1e200 * X, X[:, 0]).data[0].max() == 11e200

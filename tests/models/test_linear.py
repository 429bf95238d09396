import autograd.numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge

import manifolds_nc as mnc

X, LABELS = load_iris(return_X_y=True)
PENALTY = 0.01
STRENGTH = {"alpha": 300 * PENALTY} if "alpha" in LogisticRegression().get_params() else {"C": 1 / (300 * PENALTY)}
LOGISTIC = LogisticRegression(**STRENGTH, fit_intercept=False, solver="newton-cg", tol=1e-12)
CASES = {
    "squared": (LABELS, Ridge(2 * PENALTY * 150, fit_intercept=False)),
    "logistic": (LABELS == 2, LOGISTIC),
    "cross-entropy": (LABELS, LOGISTIC),
}


@pytest.mark.parametrize("loss", CASES)
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_agrees_with_scikit_learn_and_proves_it(loss, kind, rng):
    y, peer = CASES[loss]
    model = mnc.LinearModel(kind(X), y, loss, PENALTY)
    result = mnc.solve(model)
    assert result.converged and result.certificate.relative_gap < 1e-9
    assert_allclose(result.point, peer.fit(X, y).coef_.T.squeeze(), atol=1e-6)
    assert_allclose(model.predict(result.point, X[:3]), X[:3] @ result.point)
    for scale in (1e-6, 1e-3, 1, 1e3):
        assert mnc.certify(model, result.point + scale * rng.standard_normal(result.point.shape)).bound <= result.cost
    assert_allclose(mnc.solve(model, mnc.SVRG(batch_size=8), seed=0, relative_gap=1e-3).cost, result.cost, rtol=1e-3)


def test_no_certificate_without_a_penalty_or_for_a_users_loss():
    assert mnc.solve(mnc.LinearModel(X, LABELS)).certificate is None
    own = mnc.solve(mnc.LinearModel(X, LABELS, lambda out, y: np.mean((out - y) ** 2) / 2, PENALTY), seed=0)
    assert own.certificate is None
    assert_allclose(own.cost, mnc.solve(mnc.LinearModel(X, LABELS, penalty=PENALTY)).cost)


@pytest.mark.parametrize("features", [200, lambda x: np.hstack([x, x**3, x**5])])
def test_features_fit_what_a_line_cannot(features, rng):
    x, fresh = rng.uniform(-2, 2, (2, 300, 1))
    model = mnc.LinearModel(x, np.sin(x[:, 0]), penalty=1e-7, features=features)
    assert_allclose(model.predict(mnc.solve(model).point, fresh), np.sin(fresh[:, 0]), atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "loss is 'hinge'"),
        ({"loss": "logistic"}, r"y\[0\] is 0.0, expected labels"),
        ({"loss": "cross-entropy", "y": LABELS - 1}, r"y\[0\] is -1.0, expected a class number"),
        ({"y": LABELS[1:]}, "150 rows"),
        ({"x": np.where(np.arange(150)[:, None] == 7, np.nan, X)}, "row 7"),
        ({"penalty": -1}, "penalty"),
        ({"features": 10**9}, "limit"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        mnc.LinearModel(**{"x": X, "y": LABELS, **options})


def test_the_units_of_the_columns_do_not_slow_the_default_solver(rng):
    x = rng.standard_normal((400, 20)) * np.geomspace(1e-3, 1e3, 20)
    y = rng.standard_normal(400)
    result = mnc.solve(mnc.LinearModel(x, y))
    assert result.converged and result.iterations < 10
    assert_allclose(result.point, np.linalg.lstsq(x, y)[0], rtol=1e-6)


def test_repeated_columns_share_their_weight():
    x = np.concatenate([X, 2 * X[:, :1]], axis=1)
    assert_allclose(mnc.solve(mnc.LinearModel(x, LABELS)).point, np.linalg.lstsq(x, LABELS)[0], atol=1e-7)

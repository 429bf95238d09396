import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_friedman1, make_moons
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from manifolds_nc.sklearn import OnlinePCA, TwoLayerClassifier, TwoLayerRegressor

DIGITS = load_digits().data
ATTRIBUTES = "components explained_variance explained_variance_ratio singular_values mean noise_variance n_components"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [OnlinePCA(), TwoLayerRegressor(9, max_iter=30), TwoLayerClassifier(9, max_iter=30)]
)
def test_check_estimator(estimator):
    assert sum(check["status"] == "passed" for check in check_estimator(estimator)) > 40


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csc_matrix, lambda x: x + 1e9])
def test_fit_is_exact(kind):
    ours, exact = OnlinePCA(5, whiten=True).fit(kind(DIGITS)), PCA(5, whiten=True, svd_solver="full")
    scores = exact.fit_transform(dense := scipy.sparse.csr_array(kind(DIGITS)).toarray())
    for name in ATTRIBUTES.split():
        assert_allclose(getattr(ours, name + "_"), getattr(exact, name + "_"), rtol=1e-6, atol=1e-6, err_msg=name)
    assert_allclose(ours.transform(kind(DIGITS)), scores, atol=1e-5)
    assert_allclose(ours.inverse_transform(scores), exact.inverse_transform(scores), atol=1e-4)
    assert_allclose(ours.var_, dense.var(axis=0), atol=1e-6)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("batches", [3, 100, 1797])
def test_partial_fit_does_as_well_as_the_peer(kind, batches, rng):
    ours, peer, rows = OnlinePCA(5, random_state=0), IncrementalPCA(5).fit(DIGITS), rng.permutation(DIGITS)
    for i, batch in enumerate(np.array_split(rows, batches)):
        (ours.fit if i == 0 and batches == 3 else ours.partial_fit)(kind(batch))
    assert ours.transform(DIGITS).var(axis=0).sum() > 0.985 * peer.transform(DIGITS).var(axis=0).sum()
    assert_allclose(ours.explained_variance_, peer.explained_variance_, rtol=0.15)
    assert_allclose([ours.mean_, ours.var_], [peer.mean_, peer.var_], atol=1e-10)
    assert ours.n_samples_seen_ == 1797


@pytest.mark.filterwarnings("ignore:the cost was still falling")  # as it may be where one component mixes the classes
def test_in_a_grid_search():
    X, y = make_moons(120, noise=0.1, random_state=0)
    pipeline = make_pipeline(OnlinePCA(random_state=0), TwoLayerClassifier(20, random_state=0))
    search = GridSearchCV(pipeline, {"onlinepca__n_components": [1, 2]}, cv=2).fit(X, np.array(["a", "b"])[y])
    assert search.best_params_ == {"onlinepca__n_components": 2} and search.best_score_ > 0.95


def test_regression_on_any_scale():
    X, y = make_friedman1(400, 5, random_state=0)
    X, y = 1e6 * X + 1e7, y / 1e9
    assert TwoLayerRegressor(30, random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.97

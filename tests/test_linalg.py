import autograd
import autograd.numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from manifolds_nc import linalg
from problems.instance import with_spectrum

J = np.array([[0.0, 1], [1, 0]])
FUNCTIONS = {
    "logm": (linalg.logm, scipy.linalg.logm),
    "sqrtm": (linalg.sqrtm, scipy.linalg.sqrtm),
    "expm": (linalg.expm, scipy.linalg.expm),
    "powm": (lambda A: linalg.powm(A, -0.7), lambda A: scipy.linalg.fractional_matrix_power(A, -0.7)),
    "logdet": (linalg.logdet, lambda A: np.log(np.linalg.det(A))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-5, 1e-3, 0.3])
def test_values_and_derivatives_at_close_eigenvalues(name, gap, rng):
    ours, theirs = FUNCTIONS[name]
    X, C = with_spectrum(np.array([1, 1 + gap, 1 + 2 * gap, 2.5]), rng), rng.standard_normal((4, 4))
    assert_allclose(ours(np.stack([X, 2 * X])), [theirs(X), theirs(2 * X)], atol=1e-11)
    problem = mnc.Problem(mnc.SPD(4), lambda X: np.sum(np.sin(ours(X)) * C))
    assert mnc.check_gradient(problem, X).errors.popitem()[1] < 1e-8
    assert max(mnc.check_hessian(problem, X).errors.values()) < 1e-8


def test_logm_at_multiples_of_the_identity():
    gradient = autograd.grad(lambda X: np.sum(linalg.logm(X) * J))
    assert_allclose([gradient(np.eye(2)), gradient(2 * np.eye(2))], [J, J / 2])


def test_second_derivative_of_logm():
    def along(t):
        return np.sum((linalg.logm(np.diag([1.0, 2]) + t * J) - np.diag([0, np.log(2)])) ** 2)

    assert_allclose(autograd.grad(autograd.grad(along))(0.0), 1.921812056)


def test_expm_of_a_general_matrix(rng):
    C = rng.standard_normal((3, 3))
    problem = mnc.Problem(mnc.Euclidean(3, 3), lambda X: np.sum(linalg.expm(X) * C))
    assert mnc.check_gradient(problem) and mnc.check_hessian(problem)


def test_an_unsymmetric_matrix_is_refused():
    with pytest.raises(ValueError, match="expected a symmetric matrix"):
        linalg.logm([[1, 1], [0, 1]])

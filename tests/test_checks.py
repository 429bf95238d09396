import autograd.numpy as np
import pytest
from numpy.testing import assert_allclose

import manifolds_nc as mnc
from problems import CASES, instance
from tests.shared import Ellipse, Stretched, ray

SPHERE, W = mnc.Sphere(3), np.arange(1.0, 4)


@pytest.mark.parametrize("name", CASES)
def test_right_derivatives_pass_anywhere(name):
    problem = instance(name).problem()
    for point in (None, mnc.solve(problem, seed=1).point):
        assert mnc.check_gradient(problem, point)
        assert mnc.check_hessian(problem, point)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("factor", [-1, 0, 0.5, 1.001, np.nan])
def test_wrong_derivatives_fail(scale, factor):
    def problem(**derivatives):
        return mnc.Problem(SPHERE, lambda x: scale * ray(x), **derivatives)

    assert not mnc.check_gradient(problem(gradient=lambda x: factor * scale * 2 * W * x), np.ones(3) / 3**0.5)
    assert not mnc.check_hessian(problem(hessian=lambda x, v: factor * scale * 2 * W * v))


@pytest.mark.parametrize("M", [mnc.Product(SPHERE, mnc.SpecialOrthogonal(3)), mnc.Product(Ellipse(), Stretched())])
def test_hessians_on_products(M):
    assert mnc.check_hessian(mnc.Problem(M, lambda x, R: np.sum(np.sin(R @ x * W))))


@pytest.mark.parametrize("n", [3, 1600])
def test_least_curvature_of_a_rayleigh_quotient(n):
    values = np.arange(1.0, n + 1)
    problem = mnc.Problem(mnc.Sphere(n), lambda x: values @ x**2)
    assert_allclose([mnc.least_curvature(problem, np.eye(n)[i]) for i in (0, 1, 2)], [2, -2, -4], rtol=1e-6)


def test_least_curvature_is_in_the_metric():
    assert_allclose(mnc.least_curvature(mnc.Problem(Stretched(), lambda x: x @ x), np.ones(3)), 0.02)


def test_convexity_depends_on_the_geometry():
    def cost(x):
        return np.log(1 + np.sum(x**2))

    assert mnc.check_convexity(mnc.Problem(mnc.Positive(3), cost))
    assert not mnc.check_convexity(mnc.Problem(mnc.Euclidean(3), cost))
    assert mnc.check_convexity(instance("tyler").problem())
    assert mnc.check_convexity(mnc.Problem(mnc.SPD(3), mnc.linalg.logdet))
    assert not mnc.check_convexity(mnc.Problem(SPHERE, ray))
    assert not mnc.check_convexity(mnc.Problem(mnc.Euclidean(200), lambda x: x @ x - 1.5 * x[0] ** 2))


@pytest.mark.parametrize(
    ("methods", "law"),
    [
        ({"dim": 3}, "rank"),
        ({"projection": lambda self, x, v: v - x * (x @ v)}, "idempotent"),
        ({"retraction": lambda self, x, v: Ellipse.retraction(self, x, 2 * v)}, "leaves along"),
        ({"euclidean_to_riemannian_gradient": lambda self, x, g: g}, "gradient"),
        ({"exp": Ellipse.retraction}, "speed"),
    ],
)
def test_a_broken_manifold_fails_the_law_that_it_breaks(methods, law):
    report = mnc.check_manifold(type("Broken", (Ellipse,), methods)())
    assert not report and any(law in failure for failure in report.failures)
    assert "FAILS" in repr(report)


def test_a_wrong_gradient_cannot_hide_behind_a_large_part_or_rounding():
    w, plane = np.array([1e6, 1]), mnc.Euclidean(2)
    for sign in (1, -1):
        problem = mnc.Problem(plane, lambda x: w @ x**2, gradient=lambda x, sign=sign: 2 * w * x * [1, sign])
        assert bool(mnc.check_gradient(problem, [1, 1])) == (sign > 0)
    for factor in (2, 1):
        problem = mnc.Problem(plane, lambda x: 1e4 + x @ x, gradient=lambda x, factor=factor: factor * x)
        assert bool(mnc.check_gradient(problem, np.ones(2, np.float32))) == (factor == 2)


@pytest.mark.parametrize("largest", [2, 1e9])
def test_least_curvature_of_some_hundred_variables_beside_a_stiff_one(largest):
    curvatures = np.concatenate([[-1e-2], np.linspace(1e-4, 1, 298), [largest]])
    problem = mnc.Problem(mnc.Euclidean(300), lambda x: np.sum(curvatures * x * x) / 2)
    assert mnc.least_curvature(problem, np.zeros(300)) == pytest.approx(-1e-2, rel=1e-4)

"""The peers in the benchmarks are given the same problems as we are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import pymanopt_peers as peers
from benchmarks.versus_pymanopt import trial_of
from problems import CASES, instance
from tests.shared import flat

NO_HESSIAN = {"log_covariance", "hyperbolic_embedding", "barycentre", "tucker", "canonical_polyadic"}


def assert_close(found, expected):
    found, expected = (flat(tuple(x) if isinstance(x, list) else x) for x in (found, expected))
    assert_allclose(found, expected, atol=1e-10 * abs(expected).max())


@pytest.mark.parametrize("name", CASES)
def test_derivatives_by_hand_are_autograds(name):
    trial = trial_of(name, "small")
    manifold, cost, x = peers.restate(trial.case, trial.start)
    found, expected = peers.with_hand(trial, manifold, cost, x)(lambda f: f), peers.declare(manifold, cost)
    assert_allclose(found.cost(x), expected.cost(x), rtol=1e-12)
    assert_close(found.riemannian_gradient(x), v := expected.riemannian_gradient(x))
    if name not in NO_HESSIAN:
        assert_close(found.riemannian_hessian(x, v), expected.riemannian_hessian(x, v))


@pytest.mark.parametrize("name", CASES)
def test_costs_stay_in_single_precision(name):
    trial = trial_of(name, "small")
    point = trial.start if isinstance(trial.start, tuple) else [trial.start]
    found = instance(name, dtype=np.float32).cost(*(x.astype(np.float32) for x in point))
    assert found.dtype == np.float32
    assert_allclose(found, trial.case.cost(*point), rtol=1e-4)

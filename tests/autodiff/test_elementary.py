import numpy as np
import pytest

from manifolds_nc.autodiff.loops import elementary


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "cosh", "sinh", "logaddexp"])
def test_each_equals_numpys(name, rng):
    sizes = 10.0 ** np.r_[rng.uniform(-324, 308, 2000), rng.uniform(-18, 3, 10_000)]
    x = np.r_[sizes, -sizes, 1 + sizes, sizes - 1, 0, np.inf, -np.inf, np.nan, 709.78, 709.79, 710.4, -745.1, -745.2]
    args = [x] if name != "logaddexp" else [np.r_[x, x, x, abs(x)], np.r_[x, np.zeros_like(x), x[::-1], x]]
    with np.errstate(all="ignore"):
        expected, found = getattr(np, name)(*args), list(map(getattr(elementary, name), *args))
    atol = 4e-16 * np.nan_to_num(np.minimum(abs(np.maximum(*args)), 1)) if len(args) > 1 else 0
    with np.errstate(all="ignore"):
        assert np.isclose(found, expected, 3 * np.finfo(float).eps, atol + 5e-324, equal_nan=True).all()

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

TOLERANCES = np.logspace(-3, -15, 13)


class Case(NamedTuple):
    build: Callable  # a `Trial` from the size n, the dtype and a generator
    small: int
    usual: int
    float32: bool = True


class Trial(NamedTuple):
    run: Callable
    right: Callable = lambda point: True  # judges each contestant's answer; of a `Result`, the point
    peers: dict = {}  # each one's calls, from the loosest setting to the strictest
    endings: str = "CONVERGED"
    gap: float = 1e-3  # the relative gap that a certificate must prove, which float32 too can reach


def ladder(call, settings=TOLERANCES):
    return [partial(call, setting) for setting in settings]


def near(expected, dtype, tolerance=None):
    """The test that an answer has six digits right, or three in float32."""
    tolerance = tolerance or (1e-6 if dtype is np.float64 else 1e-3)
    return lambda found: np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)

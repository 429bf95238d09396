"""Draws, and whether the chains that made them agree."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from ...backend import Array, trees, xp
from ...manifolds import Grassmann
from ...manifolds.base import Point
from ...problem import Problem
from .motion import motions

AGREED = 1.05
_WATCHED = 64  # entries of each array of a point


@dataclass(repr=False, eq=False)
class Samples:
    """`points` and `cost` have the axes (chains, draws, …). `acceptance` is the share of moves made after the warm-up.

    `rhat` and `point_rhat` are near 1 where the chains agree. `message` says whether they do, and what to try.
    """

    problem: Problem
    points: Point
    cost: Array
    acceptance: float
    step: float
    adjusted: bool
    evaluations: int
    seconds: float

    @cached_property
    def rhat(self) -> float:
        """Of the cost."""
        return split_rhat(xp.to_host(self.cost))

    @cached_property
    def point_rhat(self) -> float:
        """The largest among the point's entries, which tell apart modes of equal cost. Of many, a spread is watched."""
        found = []
        for motion, x in zip(motions(self.problem.manifold), trees.leaves(self.points)):
            if isinstance(motion.manifold, Grassmann):  # the projector's first row, since the basis is arbitrary
                x = x @ xp.transpose(x[..., :1, :])
            size = math.prod(x.shape[2:])
            for i in np.linspace(0, size - 1, min(size, _WATCHED), dtype=int):
                found.append(split_rhat(xp.to_host(x[(..., *np.unravel_index(i, x.shape[2:]))])))
        return float(np.max(found))

    @property
    def mixed(self) -> bool:
        """Whether nothing speaks against the draws. No test can show a mode that every chain has missed."""
        return bool(self.acceptance > 0.01 and self.rhat < AGREED and self.point_rhat < AGREED)

    @property
    def message(self) -> str:
        figures = f"R-hat is {self.rhat:.3f} for the cost and up to {self.point_rhat:.3f} for the point"
        if self.mixed:
            return f"The chains agree: {figures}."
        if not self.acceptance > 0.01:
            return f"The chains are stuck: {self.acceptance:.1%} of moves were accepted. Leave the step to the warm-up."
        if math.isnan(self.rhat):
            return "There are too few draws to tell whether the chains agree."
        return (
            f"The chains disagree: {figures}, expected below {AGREED}. Raise warmup, draws or thin, or rescale the"
            " variables; if that does not help, they are in separate modes, whose weights the draws do not show."
        )

    def to_arviz(self) -> Any:
        """The draws as the posterior, named `x` or after a product's factors, and the cost among the statistics."""
        try:
            import arviz
        except ImportError as error:
            raise ImportError("to_arviz needs ArviZ: pip install 'manifolds_nc[arviz]'") from error
        groups: Any = {"posterior": _named(self.points, ""), "sample_stats": {"cost": xp.to_host(self.cost)}}
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    def __repr__(self) -> str:
        return (
            f"Samples({self.cost.shape[0]} chains of {self.cost.shape[1]} draws, acceptance={self.acceptance:.2f},"
            f" rhat={self.rhat:.3f}{'' if self.mixed else ', NOT MIXED: see message'})"
        )


def _named(points: Point, name: str) -> dict[str, np.ndarray]:
    if not isinstance(points, tuple | dict):
        return {name or "x": xp.to_host(points)}
    parts = points.items() if isinstance(points, dict) else enumerate(points)
    prefix = f"{name}_" if name else "" if isinstance(points, dict) else "x"
    return {key: array for label, part in parts for key, array in _named(part, f"{prefix}{label}").items()}


def split_rhat(x: np.ndarray) -> float:
    """The ratio of the spread of all draws to that within half a chain, on normal scores of their ranks.

    It is the larger of that for the draws and for their distances from the median, so that widths count too.
    """
    half = x.shape[1] // 2
    if half < 2:
        return math.nan
    halves = np.concatenate([x[:, :half], x[:, -half:]])
    return max(_rhat(halves), _rhat(abs(halves - np.median(halves))))


def _rhat(x: np.ndarray) -> float:
    values, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    scores = scipy.special.ndtri((ranks - 3 / 8) / (x.size + 1 / 4))[places].reshape(x.shape)
    within, between = scores.var(axis=1, ddof=1).mean(), scores.mean(axis=1).var(ddof=1)
    if len(values) == 1:
        return 1.0
    return math.sqrt(1 - 1 / x.shape[1] + between / within) if within > 1e-20 else math.inf

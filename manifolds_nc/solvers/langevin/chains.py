"""The Langevin step, with and without Metropolis's correction, for many chains at once."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...backend import Array, trees, xp
from ...manifolds import Frame
from ...manifolds.base import Point
from ...problem import Evaluation, Objective
from .costs import Costs
from .motion import motions
from .noise import LogUniforms, Normals


class Place:
    """Where the chains are: a point's arrays, the cost, and the gradient's coordinates in one row a chain."""

    __slots__ = ("arrays", "cost", "gradient", "frames", "results")

    def __init__(self, arrays: Sequence[Array], cost: Array, gradient: Array, frames: Any = None, results: Any = None):
        self.arrays, self.cost, self.gradient, self.frames, self.results = arrays, cost, gradient, frames, results

    def where(self, mask: Array, other: "Place") -> "Place":
        """This place for the chains in the mask, and the other for the rest."""
        if not mask.ndim:
            return self if mask else other
        pairs = zip((self.cost, self.gradient, *self.arrays), (other.cost, other.gradient, *other.arrays))
        cost, gradient, *arrays = [xp.where(xp.spread(mask, a.ndim - 1), a, b) for a, b in pairs]
        return Place(arrays, cost, gradient)

    @property
    def finite(self) -> Array:
        return xp.isfinite(self.cost + xp.inner(self.gradient, self.gradient))


class Chains:
    """`count` chains along a leading axis, or with None a single one without it.

    The metrics of particles add here. A step η and an inverse temperature β are numbers, or one for each chain.
    """

    normals: type[Normals] = Normals

    def __init__(self, objective: Objective, like: Point, count: int | None, rows: int | None = None) -> None:
        self.motions, self.costs = motions(objective.manifold), Costs(objective, rows)
        self.batch = (count,) if count else ()
        arrays, self.pieces, self.size = trees.leaves(like), [], 0
        for motion, x in zip(self.motions, arrays):
            shape = motion.frame(x).coordinates(x).shape
            self.pieces.append((slice(self.size, self.size + math.prod(shape)), self.batch + shape))
            self.size += math.prod(shape)
        self.like = arrays[0]
        self.noise = self.normals(objective.rng, (*self.batch, self.size), arrays[0])
        self.thresholds = LogUniforms(objective.rng, self.batch, arrays[0])
        self.accepted = xp.zeros(self.batch, arrays[0]).astype(int)  # how many of each chain's proposals
        self.plunge = math.inf  # a fall in β f that is accepted regardless, which only a warm-up may allow

    def check(self, exact: bool) -> int:
        """Refuses a manifold on which the chains would not have their law. Returns the number of particles."""
        for motion in self.motions:
            if reason := motion.refusal(exact):
                advice = " Langevin(adjusted=False) does without, at the price of a bias." if exact else ""
                raise ValueError(f"manifold cannot be sampled{' exactly' * exact}: {reason}.{advice}")
        counts = {motion.particles for motion in self.motions}
        if len(counts) > 1:
            raise ValueError(
                f"manifold has factors of {sorted(counts)} particles, expected equally many in each: they would be at"
                " different temperatures."
            )
        return counts.pop()

    def _split(self, w: Array) -> list[Array]:
        if len(self.pieces) == 1:
            return [w.reshape(self.pieces[0][1])]
        return [w[..., piece].reshape(shape) for piece, shape in self.pieces]

    def _join(self, parts: Sequence[Array]) -> Array:
        rows = [part.reshape(*self.batch, -1) for part in parts]
        return rows[0] if len(rows) == 1 else xp.concatenate(rows, axis=-1)

    def _frames(self, at: Place) -> list[Frame]:
        at.frames = at.frames or [motion.frame(x) for motion, x in zip(self.motions, at.arrays)]
        return at.frames

    def at(self, arrays: Sequence[Array], frames: Any = None, results: Any = None) -> Place:
        results = results or (self.costs(arrays) if self.batch else self.costs.one(arrays))
        at = Place(arrays, results[0] if self.batch else xp.asarray(results[0], self.like), None, frames, results)
        gradient = self._join([frame.gradient(g) for frame, g in zip(self._frames(at), results[1:])])
        at.gradient = gradient.astype(self.like.dtype, copy=False)
        return at

    def random(self) -> list[Array]:
        """The arrays of a random point for each chain."""
        objective = self.costs.objective
        points = objective.manifold._random_points(objective.rng, self.batch)
        return [xp.asarray(x, self.like) for x in trees.leaves(points)]

    def spread(self, first: Evaluation, starts: Point | None) -> Place:
        """At the starts, or else at random points. A chain that finds none in the cost's domain takes `first`."""
        given = trees.leaves(first.point if starts is None else starts)
        fallback = [
            xp.zeros(self.batch + x.shape, x) + xp.asarray(y, x) for x, y in zip(trees.leaves(first.point), given)
        ]
        at = self.at(self.random() if starts is None else fallback)
        for left in reversed(range(30 if starts is None else 0)):
            if (finite := at.finite).all():
                break
            at = at.where(finite, self.at(self.random() if left else fallback))
        for chain in np.flatnonzero(~xp.to_host(at.finite))[:1]:
            raise ValueError(
                f"cost or its gradient is not finite at the start of chain {chain}, expected finite numbers."
            )
        return at

    def project(self, at: Place, w: Array) -> Array:
        return self._join([frame.project(part) for frame, part in zip(self._frames(at), self._split(w))])

    def displacement(self, at: Place, step: Any, beta: Any) -> Array:
        """-η ∇f + √(2η/β) ε"""
        scale = (2 * step / beta) ** 0.5
        step, scale = (x if type(x) is float else x[..., None] for x in (step, scale))
        return self.project(at, scale * next(self.noise) - step * at.gradient)

    def moved(self, at: Place, w: Array) -> Place:
        return self.at([m.move(frame, part) for m, frame, part in zip(self.motions, self._frames(at), self._split(w))])

    def repeat(self, at: Place, count: int, step: float, beta: float, adjusted: bool) -> Place:
        move = self.adjusted if adjusted else self.unadjusted
        for _ in range(count):
            at = move(at, step, beta)
        return at

    def unadjusted(self, at: Place, step: Any, beta: Any) -> Place:
        return self.moved(at, self.displacement(at, step, beta))

    def adjusted(self, at: Place, step: Any, beta: Any) -> Place:
        """One leapfrog step along a geodesic, accepted by its change of energy. In flat space that is MALA.

        The geodesic flow keeps the volume of phase space and is reversible, so the ratio has no Jacobian.
        """
        w = self.displacement(at, step, beta)
        frames, ends = zip(*[m.flow(f, part) for m, f, part in zip(self.motions, self._frames(at), self._split(w))])
        new = self.at([frame.point for frame in frames], frames)
        half, g, h = step / 2 if type(step) is float else step[..., None] / 2, at.gradient, new.gradient
        slopes = xp.inner(g, w + half * g) + xp.inner(h, self._join(ends) - half * h)
        log_ratio = beta * (at.cost - new.cost + slopes / 2)
        accept = log_ratio > next(self.thresholds)
        if self.plunge < math.inf:
            accept = accept | (beta * (at.cost - new.cost) > self.plunge)
        accept = accept & xp.isfinite(log_ratio)
        self.accepted += accept
        return new.where(accept, at)

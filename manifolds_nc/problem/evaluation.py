"""The work at one point, done once and only when asked for."""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import Array, trees, xp
from ..manifolds import Frame
from ..manifolds.base import Point, Tangent
from ..manifolds.foreign import Vector
from .calls import checked_arrays
from .certificate import Certificate

if TYPE_CHECKING:
    from .objective import Objective


class Evaluation:
    """The minimised cost and its derivatives at `point`.

    `gradient`, `hessian(v)` and `precondition(v)` are tangent vectors. The `flat_` forms are their coordinates in
    one vector, on which `inner`, `project` and `move` work at less expense.
    """

    __slots__ = (
        "objective", "frame", "point", "cost", "results", "euclidean_gradient", "flat_gradient", "gradient_norm",
        "gradient", "size", "curvature", "error", "estimate", "probed", "slope", "rise", "unproven", "certificate",
        "_product", "_convert",
    )  # fmt: skip
    cost: float
    gradient: Tangent
    gradient_norm: float
    flat_gradient: Array
    euclidean_gradient: Tangent
    size: float  # the length against which steps and errors are small
    slope: float  # along the direction that `evaluate` was given
    rise: float  # after a search, the step's inner product with the change of gradient
    probed: float  # the second derivative along the gradient

    def __init__(self, objective: "Objective", frame: Frame) -> None:
        self.objective, self.frame, self.point = objective, frame, frame.point
        # A solver may tell the stopping test the least second derivative that it saw on the way here, or else how far
        # the answer still is.
        self.curvature: float | None = None
        self.error: float | None = None
        self.estimate: tuple[float, Tangent] | None = None  # of the cost and Euclidean gradient, from some data
        self.unproven: bool | None = None  # a solver that times the proofs itself says whether one is still lacking
        self.certificate: Certificate | None = None  # once `certify` has been called

    def __getattr__(self, name: str) -> Any:
        if name in ("cost", "results", "euclidean_gradient", "flat_gradient", "gradient_norm"):
            self.evaluate()
        elif name == "gradient":
            self.gradient = self.frame.tangent(self.objective.unpack(self.flat_gradient))
        elif name == "size":
            self.size = self.frame.size()
        elif name == "probed":
            self.probed = self._probe(self.objective.probe * self.reach(self.flat_gradient))
        elif name == "_convert":
            self._convert = self.frame.hessian(self.euclidean_gradient)
        elif name == "_product":
            self._product = unless_undefined(self.objective.paced().hessian, trees.leaves(self.point))
        return object.__getattribute__(self, name)

    def evaluate(self, results: Any = None, along: Array = None) -> "Evaluation":
        """Computes the cost and gradient now, or takes them as `(cost, *euclidean_gradients)`."""
        objective = self.objective
        objective.evaluations += 1
        self.results = results = results or _results(objective, self.point)
        self.euclidean_gradient = self._like_point(results[1:])
        self.flat_gradient = g = objective.pack(self.frame.gradient(self.euclidean_gradient))
        if objective.device:
            self._read_together(results[0], g, g if along is None else along)
        else:
            self.cost, self.gradient_norm = float(results[0]), self.norm(g)
            if along is not None:
                self.slope = float(self.inner(g, along))
        return self

    def _read_together(self, cost: Array, g: Array, along: Array) -> None:
        """All that the search and the stopping test will ask for, in one wait for the GPU."""
        x = trees.leaves(self.point)[0].ravel()
        self.cost, square, self.slope, size = xp.floats(cost, self.inner(g, g), self.inner(g, along), x.dot(x))
        self.gradient_norm = self.norm(g, square)
        if type(self.frame).size is Frame.size:
            self.size = xp.length(x, size)

    def _like_point(self, arrays: Any) -> Tangent:
        dtype = self.objective.dtype
        if self.objective.is_array:
            return arrays[0].astype(dtype, copy=False)
        return self.objective.build([array.astype(dtype, copy=False) for array in arrays])

    def certify(self) -> Certificate | None:
        if self.certificate is None:
            problem = self.objective.problem
            given = self.point, problem.duals(self, {}).get("multipliers")
            self.certificate = problem.dual_certificate(*trees.place(given, problem.on_device))
        return self.certificate

    @property
    def plain_cost(self) -> float:
        """`cost` without the penalty on constraints."""
        parts = self.objective.multipliers and getattr(self.results, "parts", None)
        return float(parts[0][0]) if parts else self.cost

    @property
    def finite(self) -> bool:
        return math.isfinite(self.cost) and math.isfinite(self.gradient_norm)

    @property
    def unit(self) -> float:
        """`size`, except near the origin of a flat space, where it is the scale that the run has worked at."""
        return max(self.size, min(self.objective.largest_size, 1.0)) or 1.0

    @property
    def terms(self) -> float:
        """The size of the numbers whose rounding errors are in the cost."""
        return abs(self.cost) + self.frame.cancelled(self.euclidean_gradient) * self.size

    @property
    def noise(self) -> float:
        """A change in the cost that rounding could explain."""
        return 64 * self.objective.epsilon * self.terms

    def reach(self, w: Array) -> float:
        """`unit` for one direction, which may change only parts of the point that are far smaller than the whole."""
        objective = self.objective
        relative = self.frame.relative(objective.unpack(w), min(objective.largest_size, 1.0) or 1.0)
        return min(self.norm(w) / relative, self.unit) if 0 < relative < math.inf else self.unit

    def inner(self, a: Array, b: Array) -> Any:
        """The metric's inner product of `b` with `a`, or with each row of `a`."""
        if self.objective.orthonormal:
            return a.dot(b)
        if a.ndim > 1:
            return xp.asarray([self.inner(row, b) for row in a], b)
        return self.frame.inner(self.objective.unpack(a), self.objective.unpack(b))

    def norm(self, w: Array, square: float | None = None) -> float:
        return xp.length(w, square) if self.objective.orthonormal else math.sqrt(abs(self.inner(w, w)))

    def flatten(self, v: Tangent) -> Array:
        return self.objective.pack(self.frame.coordinates(v))

    def tangent(self, w: Array) -> Tangent:
        return self.frame.tangent(self.objective.unpack(w))

    def project(self, w: Array) -> Array:
        """Coordinates from a point nearby, made valid at this one."""
        objective = self.objective
        return objective.pack(self.frame.project(objective.unpack(w)))

    def move(self, w: Array, how: str = "move", along: Array = None) -> "Evaluation":
        """The evaluation a step away. `how` names the frame's method: "exp", "retract" or "move"."""
        objective = self.objective
        return type(self)(objective, getattr(self.frame, how)(objective.unpack(w))).evaluate(None, along)

    def random_direction(self) -> Array:
        """Flat coordinates of norm one."""
        w = self.project(xp.normal(self.objective.rng, self.flat_gradient.shape, self.flat_gradient))
        return w / (self.norm(w) if self.objective.manifold.dim else math.inf)

    def hessian(self, v: Tangent) -> Tangent:
        return self.tangent(self.flat_hessian(self.flatten(v)))

    def flat_hessian(self, w: Array, checked: bool = True) -> Array:
        """Exact where that is known and, if `checked`, finite; else by differences."""
        objective = self.objective
        if self._product is None:
            return self.differenced_hessian(w)
        objective.evaluations += 1
        coordinates = objective.unpack(w)
        arrays = unless_undefined(self._product, trees.leaves(self.frame.tangent(coordinates)))
        if arrays is not None:
            result = objective.pack(self._convert(self._like_point(arrays), coordinates))
            if not checked or math.isfinite(xp.length(result)):
                return result
        self._product = None
        return self.differenced_hessian(w)

    def differenced_hessian(self, w: Array, central: bool = True) -> Array:
        objective = self.objective
        h = self.reach(w) * objective.epsilon ** (1 / 3 if central else 1 / 2) / (self.norm(w) or 1)

        def gradient(step: Array) -> Tangent:
            objective.evaluations += 1
            point = self.frame.move(step).point if central else self.frame.nudge(step)
            return self._like_point(_results(objective, point)[1:])

        step = objective.unpack(h * w)
        behind = gradient(objective.unpack(-h * w)) if central else self.euclidean_gradient
        change = gradient(step) - behind if objective.is_array else trees.apply(operator.sub, gradient(step), behind)
        if central:
            return objective.pack(self._convert(change, objective.unpack(2 * h * w))) / (2 * h)
        return objective.pack(self._convert(change, step)) / h

    def precondition(self, v: Tangent) -> Tangent:
        return self.tangent(self.flat_precondition(self.flatten(v)))

    def flat_precondition(self, w: Array) -> Array:
        objective = self.objective
        if not objective.preconditioner:
            return w
        given = self.point, self.tangent(self.project(w))
        v = objective.preconditioner(*(given if objective.problem.trusted else trees.copy(given)))
        result = self.project(self.flatten(self._like_point(checked_arrays("preconditioner", self.point, v))))
        length = self.norm(w)
        if math.isfinite(length) and not float(self.inner(result, w / (length or 1))) >= -1e-3 * self.norm(result):
            raise ValueError("preconditioner gave NaN or turned a vector round, expected it to be positive definite.")
        return result

    def _probe(self, h: float) -> float:
        """The mean second derivative over a step of this length against the gradient."""
        direction = self.flat_gradient / -(self.norm(self.flat_gradient) or 1)
        near = self.move(h * direction)
        slopes = near.inner(near.flat_gradient, direction) - self.inner(self.flat_gradient, direction)
        return float(slopes) / h if near.finite else math.nan

    def smooth_curvature(self) -> float:
        """The size of `probed`, over the longest step that a shorter one confirms. Across a kink none does: zero."""
        reach, longer = self.reach(self.flat_gradient), abs(self.probed)
        h = self.objective.probe * reach
        shortest = 256 * self.objective.epsilon * min(reach, max(self.size, 1e-4 * reach))
        confirmed = False
        while h > shortest:
            h /= 4
            shorter = abs(self._probe(h))
            confirmed = shorter <= 2 * longer
            if confirmed and longer <= 2 * shorter:
                return min(shorter, longer)
            longer = shorter
        return longer if confirmed else 0.0

    def change(self, new: "Evaluation", first: float, last: float, w: Array, length: float) -> float:
        """The change in cost over a step of this length along w, given the slopes over the whole step at its two ends.

        Near a minimum the difference of costs drowns in rounding long before the slopes do. Within that noise the
        trapezoid rule on the slopes is believed.
        """
        objective, difference = self.objective, new.cost - self.cost
        noise, estimate = 8 * objective.epsilon * abs(self.cost), (first + last) / 2
        scale = length / objective.epsilon ** (1 / 3)
        if difference - noise > estimate / 2 and last > 0.9 * first and scale < self.unit and scale < self.reach(w):
            # A cost may be the small difference of large terms, and so noisier than its size shows.
            terms = max(objective.largest_cost, self.frame.cancelled(self.euclidean_gradient) * self.size)
            noise = max(noise, objective.epsilon**0.5 * terms)
        return min(max(estimate, difference - noise), difference + noise)


class ForeignEvaluation(Evaluation):
    """Where the manifold has no Hessian, it is the difference of Riemannian gradients, transported back."""

    __slots__ = ()

    def flat_hessian(self, w: Array, checked: bool = True) -> Array:
        frame: Any = self.frame
        manifold, w = frame.manifold, frame.carried(w)
        if given := getattr(self.objective.problem, "riemannian_hessian", None):
            return frame.given(given, w)
        if all(m.num_values == 1 for m in manifold.factors) and not manifold.gradient and self._product:
            self.objective.evaluations += 1
            direction = manifold.inward(frame.each("embedding", w.parts))
            product = self._like_point(self._product(*trees.leaves(direction)))
            given = map(manifold.by_factor, (self.euclidean_gradient, product))
            try:
                result = Vector(frame, frame.each("euclidean_to_riemannian_hessian", *given, w.parts))
                if math.isfinite(result.dot(result)):
                    return result
            except NotImplementedError:
                self._product = None
        return self.differenced_hessian(w)

    def differenced_hessian(self, w: Array, central: bool = True) -> Array:
        h = self.reach(w) * self.objective.epsilon ** (1 / 3 if central else 1 / 2) / (self.norm(w) or 1)
        behind = self.move(-h * w).flat_gradient if central else self.flat_gradient
        return (self.project(self.move(h * w).flat_gradient) - behind) / (h * (1 + central))

    def flat_precondition(self, w: Array) -> Array:
        preconditioner = self.objective.problem.preconditioner
        return self.frame.given(preconditioner, w) if preconditioner else w  # type: ignore[attr-defined]


def _results(objective: "Objective", point: Point) -> Any:
    arrays = (point,) if objective.is_array else trees.leaves(point)
    return results_or_nan(objective.paced().evaluate, arrays)


def results_or_nan(evaluate: Callable[..., Any], arrays: Any) -> Any:
    return unless_undefined(evaluate, arrays) or (math.nan, *[x * math.nan for x in arrays])


def unless_undefined(function: Callable[..., Any], arrays: Any) -> Any:
    """None where the function raises because the arrays lie outside its domain, as a trial step's may."""
    try:
        return function(*arrays)
    except (ArithmeticError, np.linalg.LinAlgError):
        return None
    except ValueError as error:  # from the math module, or from SciPy's check_finite
        if any(words in str(error) for words in ("math domain", "expected a positive", "expected a nonneg", "infs or")):
            return None
        raise

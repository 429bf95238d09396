import math
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import isbox

from ... import arguments
from ...backend import Array, xp
from ...manifolds import Euclidean
from ...manifolds.wasserstein import Wasserstein
from ...problem import Problem
from ...problem.handwritten import Trusted
from ..inputs import dense_matrix
from . import tiles
from .particles import Neurons


def _polar(w: Array) -> tuple[Array, Array]:
    """The rows' lengths and directions. A zero row has the direction zero."""
    lengths = xp.sqrt(xp.inner(w, w))
    return lengths, w / xp.where(lengths > 0, lengths, 1)[..., None]


def _pull(u: Array, v: Array, masses: Array) -> Array:
    """At each direction u, the gradient of w ↦ E relu(w·x) Σ mass relu(v·x), whose value is then w·gradient.

    A term is mass (sin θ u + (π - θ) v) / 2π. Where u meets v, the error of arccos cancels between its two parts.
    """
    parts, weighted = [], masses[..., None] * v
    height = max(tiles.CACHED // v.shape[-2], 16) * (256 if xp.on_device(u) else 1)
    for start in range(0, u.shape[-2], height):
        some = u[..., start : start + height, :]
        cos = xp.maximum(xp.minimum(some @ xp.transpose(v), 1), -1)
        parts.append(xp.sqrt((1 - cos) * (1 + cos)) @ masses[..., None] * some + np.arccos(-cos) @ weighted)
    return (xp.concatenate(parts, axis=-2) if len(parts) > 1 else parts[0]) / (2 * math.pi)


class TeacherStudent(Neurons, Problem):
    """½ E (the mean of c relu(w·x) over the students - Σ outputⱼ relu(vⱼ·x))² for x ~ N(0, I), in closed form.

    `teacher` has one neuron v a row, and `outputs` are 1 by default. A point has one row (w, c) a student, or one row
    w with c = 1 unless `train_outputs`. `cost` and `risk_and_gradient` broadcast over leading axes.
    """

    trusted = smooth = True

    def __init__(self, teacher: Any, width: int, outputs: Any = None, train_outputs: bool = True) -> None:
        self.teacher, self.width = dense_matrix(teacher, "teacher").copy(), arguments.count(width, "width")
        k, self.inputs = self.teacher.shape
        if outputs is not None and np.shape(outputs) != (k,):
            raise ValueError(f"outputs has shape {np.shape(outputs)}, expected ({k},): one for each row of teacher.")
        outputs = np.ones(k) if outputs is None else dense_matrix(xp.floating(outputs)[:, None], "outputs")[:, 0]
        if not isinstance(train_outputs, bool | np.bool_):
            raise TypeError(f"train_outputs is {train_outputs!r:.60}, expected True or False.")
        self.outputs, self.train_outputs = xp.asarray(outputs, self.teacher).copy(), bool(train_outputs)
        arguments.check_size(self.width * (self.inputs + 1), f"a network of width {width}")
        lengths, self._v = _polar(self.teacher.astype(np.float64))
        self._masses = lengths * self.outputs
        self._baseline = float(self._masses @ xp.inner(self._v, _pull(self._v, self._v, self._masses))) / 2
        super().__init__(Wasserstein(Euclidean(self.inputs + self.train_outputs), self.width), self._cost)

    @property
    def on_device(self) -> bool:
        return xp.on_device(self.teacher)

    def dtypes(self) -> set[Any]:
        return {self.teacher.dtype}

    def _cost(self, point: Array) -> Array:
        return _risk(self, point if isbox(point) else xp.floating(point))

    def derivatives(self, like: Array, dtype: Any = None) -> Trusted:
        return Trusted(like, cost=self.risk_and_gradient, gradient=True)

    def _parts(self, neurons: Array) -> tuple[Array, Array]:
        w = neurons[..., : self.inputs]
        return w, neurons[..., -1] if self.train_outputs else xp.zeros_like(w[..., 0]) + 1

    def _values(self, neurons: Array, pull: Array) -> tuple[Array, Array]:
        """Each neuron's correlation with the function that pulls so, and its gradient."""
        w, c = self._parts(neurons)
        along = xp.inner(w, pull)
        return c * along, xp.concatenate([c[..., None] * pull, along[..., None]], -1) if self.train_outputs else pull

    def _measure(self, point: Array) -> tuple[Array, Array]:
        w, c = self._parts(point)
        lengths, u = _polar(w)
        return u, c * lengths / self.width

    def _teachers_pull(self, u: Array) -> Array:
        return _pull(u, xp.asarray(self._v, u), xp.asarray(self._masses, u))

    def risk_and_gradient(self, point: Array) -> tuple[Array, Array]:
        """The cost and its Euclidean gradient."""
        if point.shape[-2:] != self.manifold.shape:
            raise ValueError(f"point has shape {point.shape}, expected one that ends in {self.manifold.shape}.")
        u, masses = self._measure(point)
        own, teachers = _pull(u, u, masses), self._teachers_pull(u)
        risk = xp.inner(masses, xp.inner(u, own / 2 - teachers)) + self._baseline
        return xp.maximum(risk, 0), self._values(point, own - teachers)[1] / self.width

    def predict(self, point: Array, x: Any) -> Array:
        """The students' output at each row of x."""
        x = dense_matrix(x, "x", self.inputs)
        w, c = self._parts(xp.place(self.as_point(point, "point"), xp.on_device(x)))
        return xp.concatenate([xp.maximum(x[rows] @ w.T, 0) @ c for rows in tiles.slices(x, len(w))]) / len(w)

    def _negligible(self, epsilon: float) -> float:
        return max(32 * epsilon, 1e-12)  # the closed form is a difference of terms of the baseline's size

    def _draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        rng.standard_normal()  # out of step with a teacher that was drawn from the same seed
        size = max(2 * self._baseline, 0) ** 0.5 or 1  # of the teacher's output, which the students' should match
        gain = size**0.5 if self.train_outputs else size / self.inputs**0.5
        return gain * rng.standard_normal((count, self.manifold.shape[1]))

    def _variation(self, point: Array) -> Callable[[Array], tuple[Array, Array]]:
        measure = self._measure(point)

        def at(neurons: Array) -> tuple[Array, Array]:
            u = _polar(neurons[:, : self.inputs])[1]
            return self._values(neurons, _pull(u, *measure) - self._teachers_pull(u))

        return at

    def _strengths(self, point: Array) -> Array:
        return abs(self._measure(point)[1])

    def _directions(self, point: Array) -> Array:
        return point[:, : self.inputs]


@primitive
def _risk(problem: TeacherStudent, point: Array) -> Array:
    return problem.risk_and_gradient(point)[0]


@primitive
def _gradient(problem: TeacherStudent, point: Array) -> Array:
    return problem.risk_and_gradient(point)[1]


@primitive
def _hessian(problem: TeacherStudent, point: Array, v: Array) -> Array:
    h = xp.epsilon(point.dtype) ** (1 / 3) * (xp.length(point) or 1) / (xp.length(v) or 1)
    return (_gradient(problem, point + h * v) - _gradient(problem, point - h * v)) / (2 * h)


defvjp(_risk, lambda _, p, x: lambda g: anp.reshape(g, (*anp.shape(g), 1, 1)) * _gradient(p, x), argnums=[1])
defvjp(_gradient, lambda _, p, x: lambda v: _hessian(p, x, v), argnums=[1])

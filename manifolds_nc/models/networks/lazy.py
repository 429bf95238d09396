"""Any model near its first parameters: its linearisation, and training at a scale that keeps it there."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import make_jvp, make_vjp
from autograd.tracer import isbox

from ... import arguments
from ...backend import Array, trees, xp
from ...manifolds import Euclidean, Manifold, Product
from ...manifolds.base import Point
from ...problem import FiniteSum
from .. import losses
from ..inputs import dense_matrix

Model = Callable[[Any, Any], Array]


def parameters(model: Model, params: Any, name: str = "params") -> Point:
    """A copy as a point: a list of arrays becomes a tuple."""
    if not callable(model):
        raise TypeError(f"model is {model!r:.60}, expected a function model(params, x).")
    if isinstance(params, dict) and params:
        return {key: parameters(model, part, f"{name}[{key!r}]") for key, part in params.items()}
    if (isinstance(params, tuple) or isinstance(params, list) and not _is_literal(params)) and params:
        return tuple(parameters(model, part, f"{name}[{i}]") for i, part in enumerate(params))
    try:
        array = xp.floating(params)
    except (TypeError, ValueError):
        raise TypeError(f"{name} is {params!r:.60}, expected an array, or a tuple or dict of arrays.") from None
    if not (array.size and xp.isfinite(array).all()):
        raise ValueError(f"{name} is {params!r:.60}, expected finite numbers.")
    return array.copy()


def _is_literal(x: Any) -> bool:
    return all(map(_is_literal, x)) if isinstance(x, list) else np.isscalar(x)


def of_leaves(model: Model, params: Point, x: Any) -> tuple[Callable[[Any], Array], tuple[Array, ...]]:
    """The model at x as a function of a flat tuple of arrays, and those of `params`."""
    build, leaves = trees.builder(params), tuple(trees.leaves(params))
    return lambda arrays: model(build([arrays[i] for i in range(len(leaves))]), x), leaves


def pusher(function: Callable[[Any], Array], leaves: tuple[Array, ...]) -> Callable[[Any], tuple[Array, Array]]:
    """From a change of the arrays to the function's value and its change."""

    def push(change: Any) -> tuple[Array, Array]:
        try:
            return make_jvp(function, leaves)(change)
        except (NotImplementedError, KeyError):  # no forward rule: the reverse one is linear, so transpose that
            pull, value = make_vjp(function, leaves)
            return value, make_vjp(pull, anp.zeros_like(value))[0](change)

    return push


def linearize(model: Model, params: Any) -> Model:
    """The model (w, x) ↦ h(w₀) + Dh(w₀) (w - w₀), where h = model(·, x) and w₀ = params."""
    origin = trees.place(parameters(model, params), False)

    def change(first: Array, now: Array) -> Array:
        now = now if isbox(now) else xp.floating(now)
        if now.shape != first.shape and now.size * first.size != 1:
            raise ValueError(f"params holds an array of shape {now.shape}, expected {first.shape}.")
        return anp.reshape(now, first.shape) - first

    def linear(params: Any, x: Any) -> Array:
        if xp.on_device(x) or trees.on_device(params):  # outside a recording, autograd works on the host alone
            return xp.place(linear(*trees.place((params, x), False)), True)
        changes = tuple(trees.leaves(trees.apply(change, origin, params)))
        value, slope = pusher(*of_leaves(model, origin, x))(changes)
        return value + slope

    return linear


def _space(params: Point) -> Manifold:
    if isinstance(params, dict):
        return Product(**{key: _space(part) for key, part in params.items()})
    return Product(*map(_space, params)) if isinstance(params, tuple) else Euclidean(*params.shape)


class LazyTraining(FiniteSum):
    """R(α (h(w) - h(w₀))) / α², where h(w) = model(w, x), R is the mean loss against y, and runs start at w₀ = params.

    As α grows the parameters move by 1 / α, and the outputs follow those of `linearize(model, params)` to 1 / α.
    """

    def __init__(self, model: Model, params: Any, x: Any, y: Any, alpha: float, loss: Any = "squared") -> None:
        self.params = trees.apply(lambda leaf: leaf.reshape(leaf.shape or 1), parameters(model, params))
        self.model, self.alpha, x = model, arguments.number(alpha, "alpha"), _inputs(x)
        first = xp.floating(model(trees.place(trees.copy(self.params), xp.on_device(x)), x))
        if first.shape[:1] != x.shape[:1]:
            raise ValueError(f"model returned shape {first.shape}, expected an output for each of the {len(x)} rows.")
        self.loss, y = losses.prepare(loss, y, first)
        if first.size != y.size:
            raise ValueError(f"model returned shape {first.shape}, expected that of the targets, {y.shape}.")
        first = dense_matrix(first.reshape(len(x), -1), "model(params, x)").reshape(y.shape)
        super().__init__(_space(self.params), self._cost, (x, y, first))

    def _cost(self, /, *args: Any, **named: Any) -> Array:
        *parts, x, y, first = args
        w = named or (tuple(parts) if isinstance(self.params, tuple) else parts[0])
        return self.loss(self.alpha * (anp.reshape(self.model(w, x), first.shape) - first), y) / self.alpha**2

    def dtypes(self) -> set[Any]:
        return super().dtypes() | {leaf.dtype for leaf in trees.leaves(self.params)}

    def initial_point(self, rng: np.random.Generator) -> Point:
        return trees.copy(self.params)

    def predict(self, point: Point, x: Any) -> Array:
        """α (h(w) - h(w₀)) at these rows."""
        x = _inputs(x)
        point = trees.place(self.as_point(point, "point"), xp.on_device(x))
        outputs = self.model(point, x) - self.model(trees.apply(xp.asarray, self.params, point), x)
        return self.alpha * outputs.reshape(len(x), *self.data[1].shape[1:])


def _inputs(x: Any) -> Array:
    """Rows of any shape. Integers stay, since a model may look them up."""
    x = x if xp.on_device(x) else np.asarray(x)
    if not (x.ndim and x.size):
        raise ValueError(f"x has shape {x.shape}, expected rows.")
    dense_matrix(x.reshape(len(x), -1), "x")
    return x

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.extend import defvjp_argnum, primitive
from autograd.tracer import isbox

from ... import arguments
from ...backend import Array, xp
from ...manifolds import Euclidean
from ...manifolds.wasserstein import Wasserstein
from ...problem import FiniteSum
from .. import losses
from ..inputs import dense_matrix
from . import activations, risk, tiles
from .particles import Neurons


def _layer(point: Array, x: Array, function: Callable[[Array], Array]) -> Array:
    d = x.shape[1]
    return function(x @ point[:, :d].T + point[:, d]) @ point[:, d + 1 :]


# The same, but its derivative computes the activations again instead of keeping them.
_forgetful_layer = primitive(_layer)
defvjp_argnum(_forgetful_layer, lambda argnum, _, args, __: lambda g: make_vjp(_layer, argnum)(*args)[0](g))


class TwoLayerNet(Neurons, FiniteSum):
    """The mean loss of scale × the mean over neurons of c σ(a·x + b), plus penalty × the mean of their squared norms.

    A point has one row (a, b, c) a neuron, and lies in Wasserstein space. `activation` is "relu", "tanh", "erf" or a
    function of each entry; `loss` is as for `LinearModel`. `scale=1` is the mean-field regime, and `sqrt(width)` the
    kernel regime, where a stable step falls as 1 / width.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        width: int,
        activation: Any = "relu",
        loss: Any = "squared",
        penalty: float = 0,
        scale: float = 1,
    ) -> None:
        x, self.width = dense_matrix(x, "x"), arguments.count(width, "width")
        self.penalty, self.scale = arguments.number(penalty, "penalty", zero=True), arguments.number(scale, "scale")
        self.activation, (self.loss, y) = activations.prepare(activation), losses.prepare(loss, y, x)
        self.trusted = not (callable(activation) or callable(loss))
        self.inputs, self.smooth = x.shape[1], activation in ("tanh", "erf") and not callable(loss)
        columns = self.inputs + 1 + y[0].size
        arguments.check_size(self.width * columns, f"a network of width {width}")
        super().__init__(Wasserstein(Euclidean(columns), self.width), self._cost, (x, y))
        self._standard, self._gains = self._centre_and_spread(), self._gains_for_targets()

    def _outputs(self, point: Array, x: Array) -> Array:
        if isbox(point) or isbox(x):
            layer = _layer if x.shape[0] * self.width <= tiles.CACHED else _forgetful_layer
            sums = anp.concatenate(
                [layer(point, x[rows], self.activation.function) for rows in tiles.slices(x, self.width)]
            )
        else:
            point, x = xp.floating(point), xp.floating(x)
            sums = risk.outputs(self.activation, point.astype(np.result_type(point, x), copy=False), x)
        return self.scale / self.width * (sums if self.data[1].ndim == 2 else sums[:, 0])

    def _cost(self, point: Array, x: Array, y: Array) -> Array:
        return self.loss(self._outputs(point, x), y) + self.penalty / self.width * anp.sum(point * point)

    def predict(self, point: Array, x: Any) -> Array:
        """The network's outputs. For labels, take their sign ("logistic") or the largest in a row ("cross-entropy")."""
        x = dense_matrix(x, "x", self.inputs)
        return self._outputs(xp.place(self.as_point(point, "point"), xp.on_device(x)), x)

    def derivatives(self, like: Array, dtype: Any = None) -> Any:
        return risk.Risk(self, *(xp.asarray(array, like) for array in self.data))

    def _centre_and_spread(self) -> tuple[np.ndarray, float]:
        """The rows' mean, and their root-mean-square distance from it."""
        x = self.data[0]
        mean = x.mean(axis=0, dtype=np.float64)
        spread = np.hypot.reduce([xp.length(x[rows] - mean) for rows in tiles.slices(x, x.shape[1])]) / len(x) ** 0.5
        flat = spread <= 8 * xp.epsilon(x.dtype) * xp.length(mean)
        return xp.to_host(mean), (xp.length(mean) or 1.0) if flat else float(spread)

    def _gains_for_targets(self) -> np.ndarray:
        """Factors on a neuron that bring its output to the targets' size. ReLU lets both layers share the work."""
        size = (2 * self._baseline / self.data[1][0].size) ** 0.5 if self.loss is losses.squared else 0
        gains, size = np.ones(self.manifold.shape[1]), size or 1
        if isinstance(self.activation, activations.Relu):
            return gains * size**0.5
        gains[self.inputs + 1 :] = size
        return gains

    def _unstandardized(self, neurons: Array) -> Array:
        """Neurons that do to the data what these do to the data once it is centred and scaled."""
        (mean, spread), d, neurons = self._standard, self.inputs, neurons * xp.asarray(self._gains, neurons)
        neurons[:, :d] /= spread
        neurons[:, d] -= neurons[:, :d] @ xp.asarray(mean, neurons)
        return neurons

    def _draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self._unstandardized(rng.standard_normal((count, self.manifold.shape[1])))

    def _precondition(self, point: Array, v: Array) -> Array:
        (mean, spread), d, v = self._standard, self.inputs, v.copy()
        v[:, :d] = (v[:, :d] - v[:, d : d + 1] * xp.asarray(mean, v)) / spread
        return self._unstandardized(v * xp.asarray(self._gains, v))

    def _variation(self, point: Array) -> Callable[[Array], tuple[Array, Array]]:
        return self.derivatives(point).variation(point)

    def _strengths(self, point: Array) -> Array:
        return tiles.strengths(self.activation, point, xp.asarray(self.data[0], point))

    def _directions(self, point: Array) -> Array:
        (mean, spread), a = self._standard, point[:, : self.inputs]
        return xp.concatenate([spread * a, (point[:, self.inputs] + a @ xp.asarray(mean, a))[:, None]], axis=1)

    def _negligible(self, epsilon: float) -> float:
        if self.loss is losses.squared and self._baseline:  # beside the best constant output, or the targets' rounding
            return epsilon * self._about_mean / self._baseline + epsilon**2
        return epsilon if self.loss in losses.LOSSES.values() else 0  # a user's loss may go below zero

    @cached_property
    def _baseline(self) -> float:
        y = self.data[1]
        cost = abs(float(self.loss(xp.zeros_like(y), y)))
        return cost if math.isfinite(cost) else 0.0

    @cached_property
    def _about_mean(self) -> float:
        y = self.data[1].astype(np.float64)
        return float(losses.squared(y.mean(axis=0), y))

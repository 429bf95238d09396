"""Fully connected networks of any depth."""

import copy
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import isbox

from ... import arguments
from ...backend import Array, xp
from ...manifolds.base import Seed
from . import activations


class Perceptron:
    """`model(params, x)`, for params (W₁, b₁, W₂, b₂, …). A single output has no axis of its own."""

    def __init__(self, sizes: Sequence[int], activation: Any, bias: float) -> None:
        self.sizes, self.activation, self.bias = sizes, activations.prepare(activation), bias

    def __repr__(self) -> str:
        return f"Perceptron({self.sizes}, bias={self.bias})"

    def __call__(self, params: Any, x: Any) -> Array:
        *_, (_, z) = self._layers(params, x)
        return z[..., 0] if self.sizes[-1] == 1 else z

    def _layers(self, params: Any, x: Any) -> Iterator[tuple[Array, Array]]:
        """Each layer's input h, and W h / √fan-in + bias × b."""
        h = x if isbox(x) else xp.floating(x)
        if h.shape[-1:] != (self.sizes[0],):
            raise ValueError(f"x has shape {h.shape}, expected rows of {self.sizes[0]} numbers.")
        if len(params) != 2 * len(self.sizes) - 2:
            raise ValueError(f"params has {len(params)} parts, expected W and b for each layer of {self.sizes}.")
        for i, fan_in in enumerate(self.sizes[:-1]):
            z = anp.matmul(h, params[2 * i].T) / fan_in**0.5
            z = z + self.bias * params[2 * i + 1] if self.bias else z
            yield h, z
            h = self.activation.function(z) if i < len(self.sizes) - 2 else z

    def sensitivities(self, params: Any, x: Array) -> list[tuple[Array, Array]]:
        """Each layer's inputs, and the outputs' derivatives δ in its results, as (rows, outputs, width).

        A row's gradient in W is δ hᵀ / √fan-in, so the tangent kernel needs no Jacobian.
        """
        layers, k, activation = list(self._layers(params, x)), self.sizes[-1], copy.copy(self.activation)
        found = [(layers[-1][0], xp.zeros((len(x), k, k), layers[-1][1]) + xp.eye(k, layers[-1][1]))]
        for (h, z), W in zip(layers[-2::-1], params[-2::-2]):
            back = (found[-1][1].reshape(-1, len(W)) @ W).reshape(len(x), k, -1)
            found.append((h, back * (activation.with_slope(z)[1] / W.shape[1] ** 0.5)[:, None]))
        return found


def mlp(
    sizes: Sequence[int], activation: Any = "relu", bias: float = 0.0, seed: Seed = 0
) -> tuple[Perceptron, tuple[Array, ...]]:
    """A model with layers of these sizes, from inputs to outputs, and standard normal parameters for it.

    Each layer computes W h / √fan-in + bias × b, and all but the last then apply the activation.
    """
    if np.ndim(sizes) != 1 or len(sizes) < 2:  # type: ignore[arg-type]
        raise ValueError(f"sizes is {sizes!r:.60}, expected a list such as [inputs, 512, outputs].")
    sizes = [arguments.count(size, f"sizes[{i}]") for i, size in enumerate(sizes)]
    arguments.check_size(sum((a + 1) * b for a, b in pairwise(sizes)), "the parameters")
    model, rng = Perceptron(sizes, activation, arguments.number(bias, "bias", zero=True)), np.random.default_rng(seed)
    return model, tuple(rng.standard_normal(shape) for a, b in pairwise(sizes) for shape in ((b, a), (b,)))

"""The tangent kernel ⟨∇h(x₁), ∇h(x₂)⟩ of a model, and its limit for wide networks."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from autograd.core import make_vjp

from ... import arguments
from ...autodiff.boxes import tracing
from ...backend import Array, trees, xp
from ..inputs import dense_matrix
from .lazy import Model, of_leaves, parameters, pusher
from .perceptron import Perceptron

HELD = 2**25  # entries of Jacobians that may be in memory at once


def tangent_kernel(model: Model, params: Any, x1: Any, x2: Any = None) -> Array:
    """Of `model(params, x)`, written with `autograd.numpy`: (n₁, n₂), or (n₁, n₂, k, k) for k > 1 outputs.

    Where the Jacobians would be large, it is computed a column at a time without them.
    """
    xs = [x if xp.on_device(x) else np.asarray(x) for x in ((x1,) if x2 is None else (x1, x2))]
    params, device = parameters(model, params), xp.on_device(x1)
    if isinstance(model, Perceptron):
        kernel = _by_layers(model, *trees.place((params, xs), device))
    else:
        kernel = xp.place(_by_autograd(model, *trees.place((params, xs), False)), device)
    return kernel[:, 0, :, 0] if kernel.shape[1] == 1 else kernel.transpose(0, 2, 1, 3)


def _by_layers(model: Perceptron, params: Any, xs: list[Array]) -> Array:
    xs, k = [dense_matrix(x, name, model.sizes[0]) for x, name in zip(xs, ("x1", "x2"))], model.sizes[-1]
    n1, n2 = len(xs[0]), len(xs[-1])
    arguments.check_size(n1 * n2 * k * k, "the kernel")
    found, kernel = [model.sensitivities(params, x) for x in xs], 0
    for (h1, d1), (h2, d2) in zip(found[0], found[-1]):
        backward = (d1.reshape(n1 * k, -1) @ d2.reshape(n2 * k, -1).T).reshape(n1, k, n2, k)
        kernel = kernel + backward * (h1 @ h2.T / h1.shape[1] + model.bias**2)[:, None, :, None]
    return kernel


def _by_autograd(model: Model, params: Any, xs: list[Array]) -> Array:
    with tracing():
        functions = [of_leaves(model, params, x) for x in xs]
        pulls, values = zip(*(make_vjp(*function) for function in functions))
        if not np.ndim(values[0]):
            raise ValueError("model returned one number, expected an output for each row of x1.")
        arguments.check_size(values[0].size * values[-1].size, "the kernel")
        if sum(value.size for value in values) * sum(leaf.size for leaf in functions[0][1]) <= HELD:
            jacobians = [
                xp.stack([xp.concatenate([part.ravel() for part in row]) for row in _gradients(pull, value)])
                for pull, value in zip(pulls, values)
            ]
            kernel = jacobians[0] @ jacobians[-1].T
        else:
            push = pusher(*functions[0])
            kernel = xp.stack([push(row)[1].ravel() for row in _gradients(pulls[-1], values[-1])], axis=1)
    return kernel.reshape(len(values[0]), values[0][0].size, len(values[-1]), -1)


def _gradients(pull: Callable[[Array], Any], value: Array) -> Iterator[Any]:
    for i in range(value.size):
        seed = xp.zeros(value.size, value)
        seed[i] = 1
        yield pull(seed.reshape(value.shape))


def _relu_means(covariance: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """E σ(u) σ(v) and E σ'(u) σ'(v), for centred normal u and v with this covariance and these variances."""
    size = xp.sqrt(left) * xp.sqrt(right)
    cos: Array = xp.ratio(covariance, size)
    # arccos turns a rounding error into its square root, which would spoil the entries of equal inputs.
    cos = xp.where(abs(cos) > 1 - 8 * xp.epsilon(cos.dtype), np.sign(cos), cos)
    shared = np.arccos(-cos) / (2 * math.pi)
    return size * (xp.sqrt((1 - cos) * (1 + cos)) / (2 * math.pi) + shared * cos), shared


def _erf_means(covariance: Array, left: Array, right: Array) -> tuple[Array, Array]:
    root = xp.sqrt(1 + 2 * (left + right) + 4 * xp.maximum(left * right - covariance * covariance, 0))
    return 2 / math.pi * xp.arctan2(2 * covariance, root), 4 / math.pi / root


_MEANS = {"relu": _relu_means, "erf": _erf_means}


def infinite_width_kernel(
    x1: Any, x2: Any = None, depth: int = 2, activation: str = "relu", bias: float = 0.0
) -> Array:
    """The limit of an `mlp`'s tangent kernel, for one output, as its `depth` hidden layers widen: (n₁, n₂).

    From Θ = Σ = x₁·x₂ / d + bias², each layer gives Σ ← E σ(u) σ(v) + bias² and Θ ← Σ + Θ E σ'(u) σ'(v).
    """
    if not (isinstance(activation, str) and activation in _MEANS):
        raise ValueError(f"activation is {activation!r:.60}, expected 'relu' or 'erf', whose limits have closed forms.")
    depth, shift = arguments.count(depth, "depth", 0), arguments.number(bias, "bias", zero=True) ** 2
    x1 = dense_matrix(x1, "x1")
    x2 = x1 if x2 is None else dense_matrix(x2, "x2", x1.shape[1])
    arguments.check_size(len(x1) * len(x2), "the kernel")
    kernel = xp.zeros((len(x1), len(x2)), x1[:0, 0] + x2[:0, 0])
    x1, x2, means, d = x1.astype(np.float64), x2.astype(np.float64), _MEANS[activation], x1.shape[1]
    variances = [[xp.inner(x, x) / d + shift for x in (x1, x2)]]
    for _ in range(depth - 1):
        variances.append([means(q, q, q)[0] + shift for q in variances[-1]])
    height = max(2**16 // len(x2), 16)
    for rows in (slice(start, start + height) for start in range(0, len(x1), height)):
        tangent = covariance = x1[rows] @ x2.T / d + shift
        for left, right in variances[:depth]:
            covariance, slopes = means(covariance, left[rows, None], right)
            covariance = covariance + shift
            tangent = covariance + tangent * slopes
        kernel[rows] = tangent
    return kernel

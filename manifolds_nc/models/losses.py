"""The losses of supervised models. Each is the mean over rows, and is convex in the outputs."""

from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np

from ..autodiff.expansions import finite_max
from ..backend import Array, xp


def squared(outputs: Array, y: Array) -> Array:
    return anp.sum((outputs - y) ** 2) / (2 * len(y))


def logistic(outputs: Array, y: Array) -> Array:
    return anp.sum(anp.logaddexp(0, -y * outputs)) / len(y)


def cross_entropy(outputs: Array, y: Array) -> Array:
    shifted = outputs - finite_max(outputs, 1)
    return (anp.sum(anp.log(anp.sum(anp.exp(shifted), axis=1))) - anp.sum(shifted * y)) / len(y)


LOSSES = {"squared": squared, "logistic": logistic, "cross-entropy": cross_entropy}


def prepare(loss: Any, y: Any, like: Array) -> tuple[Callable[[Array, Array], Array], Array]:
    """The loss as a function, and targets in the form that it takes, which is also the shape of the outputs."""
    if not callable(loss) and loss not in LOSSES:
        raise ValueError(f"loss is {loss!r}, expected a function or one of {', '.join(map(repr, LOSSES))}.")
    try:
        y = xp.place(xp.floating(y), xp.on_device(like))
    except ValueError as error:
        raise TypeError(f"y is not an array of numbers: {error}") from None
    if y.ndim not in (1, 2) or len(y) != like.shape[0]:
        raise ValueError(
            f"y has shape {y.shape}, expected a number or a row for each of the {like.shape[0]} rows of x."
        )

    def refuse(bad: Array, expected: str) -> None:
        for row, *_ in np.argwhere(xp.to_host(bad))[:1]:
            raise ValueError(f"y[{row}] is {y[row]}, expected {expected}.")

    refuse(~xp.isfinite(y), "finite numbers")
    if loss == "logistic":
        y = 2 * y - 1 if ((y == 0) | (y == 1)).all() else y
        refuse(abs(y) != 1, "labels that are all -1 or 1, or all 0 or 1")
    elif loss == "cross-entropy" and y.ndim == 1:
        refuse((y < 0) | (y != y.round()) | (y >= max(len(y), 1000)), "a class number from 0")
        y = y[:, None] == xp.asarray(np.arange(int(y.max()) + 1), y)
    elif loss == "cross-entropy":
        refuse((y < 0).any(axis=1) | (abs(y.sum(axis=1) - 1) > 1e-5), "probabilities that sum to one")
    return (loss if callable(loss) else LOSSES[loss]), y.astype(like.dtype, copy=False)

"""The cost and its gradient at many points at once."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from ...autodiff import loops
from ...autodiff.batching import batched, steps_of
from ...backend import Array, xp
from ...problem import Objective
from ...problem.evaluation import results_or_nan, unless_undefined

_TRIES = 8  # since the first points may make the replay raise, or be where the cost is all rounding
_CACHED = 2**16  # entries in the largest array of a batch, beyond which the points go in several
_LARGEST = 2**22  # and the most that is allowed where that would leave too few for a matrix product


def work(objective: Objective) -> float | None:
    """About how many entries one gradient computes. None if the cost is not replayed."""
    program = getattr(objective.derivatives, "program", None)
    if program is None:
        return None
    views = ("reshape", "transpose")
    steps = [value for value in steps_of(program) if getattr(value.function, "__name__", "") not in views]
    return sum(v.size * (1 + v.args[0].shape[-1] / 16 if v.function is np.matmul else 1) for v in steps)


class Costs:
    """Called on a point's arrays with a leading axis, it gives the costs and then the gradients; NaN where undefined.

    With `rows`, each point sees that many random rows of a finite sum. A replay takes all points at once. It is kept
    only once it has given what the user's own function gives, and until then the points are taken in a loop.
    """

    # A checkpoint leaves these out, and they are made again.
    _replay: Callable[..., Any] | None = None
    _program, _tries = None, _TRIES
    planned = 0  # calls, where that is known beforehand

    def __init__(self, objective: Objective, rows: int | None = None) -> None:
        self.objective, self.rows = objective, rows
        self.same_rows = False  # whether to take those of the last call again

    def __call__(self, arrays: Sequence[Array]) -> Sequence[Array]:
        self.objective.evaluations += len(arrays[0])
        index, inputs = None, arrays
        if self.rows:
            index, derivatives = self._draw(len(arrays[0])), self.objective.derivatives
            if not (self._replay or getattr(self.source, "program", None)):
                return self._each(arrays, index)
            inputs = [*arrays, *(x.take(xp.place(index, self.objective.device), 0) for x in derivatives.rows)]
        try:
            results = self._replay(*inputs) if self._replay else self._tries and self._try(inputs)
        except (ArithmeticError, ValueError):  # one point may have spoilt it for all
            results = None
        return results or self._each(arrays, index)

    def one(self, arrays: Sequence[Array]) -> Sequence[Array]:
        """The same for one point, without the leading axis."""
        self.objective.evaluations += 1
        return self._one(arrays, self._draw(1)[0] if self.rows else None)

    @property
    def source(self) -> Any:
        """The plain replay. That of a batch of rows exists from the first such call on."""
        derivatives = self.objective.derivatives
        return getattr(derivatives, "by_size", {}).get(self.rows) if self.rows else derivatives

    @property
    def gradients(self) -> Callable[..., Any] | None:
        """The replay without the work that only the cost needs."""
        return None if self.rows or not self._replay else self._gradients()

    def renew(self) -> None:
        """Follows the plain replay, if that has been recorded again because the cost has changed."""
        if self._replay and getattr(self.source, "program", None) is not self._program:
            self._replay, self._tries = None, _TRIES

    def _draw(self, count: int) -> np.ndarray:
        if not self.same_rows:
            self.index = self.objective.rng.integers(self.objective.derivatives.count, size=(count, self.rows or 0))
        return self.index

    def _one(self, arrays: Sequence[Array], index: Array = None) -> Sequence[Array]:
        derivatives = self.objective.derivatives
        function = derivatives.evaluate if index is None else lambda *arrays: derivatives.batch(arrays, index)
        return results_or_nan(function, arrays)

    def _each(self, arrays: Sequence[Array], index: Array = None) -> list[Array]:
        results = [self._one(row, None if index is None else index[i]) for i, row in enumerate(zip(*arrays))]
        if len(results) == 1:
            return [xp.asarray(x, arrays[0])[None] for x in results[0]]
        return [xp.stack([xp.asarray(x, arrays[0]) for x in parts]) for parts in zip(*results)]

    def _try(self, inputs: Sequence[Array]) -> Sequence[Array] | None:
        self._tries -= 1
        program = getattr(self.source, "program", None)
        with suppress(Exception):  # If the fault is the cost's own, the loop raises it again.
            if replay := program and self._batched(program, inputs):
                results = replay(*inputs)
                if xp.isfinite(results[0]).any() and self.holds(inputs, results) and self.source.program is program:
                    self._replay, self._program = replay, program
                    return results
        return None

    def _batched(self, program: Any, arrays: Sequence[Array]) -> Callable[..., Any] | None:
        count, device = len(arrays[0]), self.objective.device
        largest = max(x.size for x in (*program[1], *steps_of(program)))
        widest = 32 * _LARGEST // largest if device else min(max(_CACHED // largest, 16), _LARGEST // largest)
        width = math.ceil(count / math.ceil(count / max(widest, 1)))
        if width == 1:
            return None
        many, looped = batched(program, width, device or None)
        if device and looped:
            return None
        whole = width == count and all(x.dtype == arrays[0].dtype for x in many[2])

        def compiled(outputs: Sequence[Any]) -> Callable[..., Any]:
            program = *many[:2], outputs
            calls = self.planned * count / width
            repays = not device and calls >= loops.break_even(many[0], many[2], calls)
            function = self.source.compile(*(loops.fuse(*program) if repays else program))
            return function if whole else _in_parts(function, width, count)

        self._gradients: Callable[[], Any] = cache(lambda: compiled(many[2][1:]))
        return compiled(many[2])

    def holds(self, arrays: Sequence[Array], results: Sequence[Array]) -> bool:
        """Whether the user's function gives these results, at the first and the last point where they are finite."""
        finite = np.flatnonzero(np.isfinite(xp.to_host(results[0])))
        for i in {*finite[:1], *finite[-1:]}:
            row = [x[i] for x in arrays]
            own = unless_undefined(self.source.evaluate, row)
            if own is None or not self.source.still_holds(row, own):
                return False
            # A wrong program is wrong in the leading digits, while rounding can cost an ill-conditioned one many.
            sizes = [xp.length(g) for g in own[1:]]
            sizes = [abs(float(own[0])) + sum(size * xp.length(x) for size, x in zip(sizes, row)), *sizes]
            errors = [xp.length(xp.floating(found[i] - part)) for found, part in zip(results, own)]
            tolerance = self.objective.epsilon**0.4
            if errors[0] > tolerance * sizes[0] or any(
                error > tolerance * (size + sizes[0] / (xp.length(x) or 1))
                for error, size, x in zip(errors[1:], sizes[1:], row)
            ):
                return False
        return True


def _in_parts(function: Callable[..., Any], width: int, count: int) -> Callable[..., Any]:
    """A function of `width` points as one of `count`, in the points' precision. The last two parts may overlap."""

    def call(*arrays: Array) -> list[Array]:
        totals: list[Array] = []
        for start in (*range(0, count - width, width), count - width):
            results = function(*[x[start : start + width] for x in arrays])
            totals = totals or [xp.zeros((count, *x.shape[1:]), arrays[0]) for x in results]
            for total, part in zip(totals, results):
                total[start : start + width] = part
        return totals

    return call

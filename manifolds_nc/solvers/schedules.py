"""Step sizes as users give them: a number, a function of k = 1, 2, …, or None for the solver's own choice."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from ..arguments import number
from ..loop import Solver

Step: TypeAlias = float | Callable[[int], float] | None


class Stepped(Solver):
    """A solver with the argument `step`, which it keeps as `rate`, since `step` is its method."""

    def __repr__(self) -> str:
        settings = (f"{'step' if name == 'rate' else name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(settings)})"


def check_step(step: Step, name: str = "step") -> None:
    if not (step is None or callable(step)):
        number(step, name)


def step_at(step: Any, k: int, name: str = "step") -> float:
    return number(step(k), f"{name}({k})") if callable(step) else float(step)


def steps_from(step: Any, first: int, count: int) -> np.ndarray:
    """That many steps. A function is tried on a whole array, and believed if it then agrees at both ends."""
    if not callable(step):
        return np.full(count, float(step))
    if count > 16:
        with suppress(TypeError, ValueError):
            steps = np.broadcast_to(step(np.arange(first, first + count, dtype=float)), count)
            ends = step_at(step, first), step_at(step, first + count - 1)
            if steps.min() > 0 and all(map(math.isclose, ends, (steps[0], steps[-1]))):
                return steps.copy()
    return np.array([step_at(step, k) for k in range(first, first + count)])

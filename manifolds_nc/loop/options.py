"""What the user asks of a run, and what a callback sees of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..manifolds.base import Point

MAX_ITERATIONS = 10_000


@dataclass(frozen=True)
class State:
    """What a callback sees after each step. It may keep it."""

    iteration: int
    point: Point
    cost: float
    gradient_norm: float


@dataclass(frozen=True)
class Options:
    tol: float | None
    relative_gap: float | None
    max_iterations: int | None
    deadline: float  # on the clock of perf_counter
    callback: Callable[[State], Any] | None
    keep_every: int | None
    progress: bool | None
    on_device: bool = False  # whether the user's own arrays are, and so those that the user is handed

    @property
    def limit(self) -> int:
        return MAX_ITERATIONS if self.max_iterations is None else int(self.max_iterations)

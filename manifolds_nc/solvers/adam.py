import math
from typing import Any

from ..backend import xp
from ..problem import Evaluation, Objective
from .schedules import Step
from .stochastic import Stochastic, arrived, euclidean, flat


class Adam(Stochastic):
    """Adam (Kingma and Ba 2015) in the frame's coordinates: each moves by about η, and the step is then projected.

    By default η is up to a tenth of the point's typical entry, and falls linearly to zero over the epochs. The usual ε
    is relative to the gradient, so that scaling the loss changes nothing.
    """

    momentum: float
    memory: float

    def __init__(
        self, step: Step = None, batch_size: int = 32, momentum: float = 0.9, memory: float = 0.999, epochs: int = 10
    ) -> None:
        super().__init__(step, batch_size, epochs, momentum=momentum, memory=memory)

    def init(self, objective: Objective, at: Evaluation) -> Any:
        self.rows(objective)
        return at.unit, 0.0, 0.0, 0, 0.0

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        (unit, mean, square, k, scale), frame, total = state, at.frame, 0.0
        # Smaller in a long run, so that noise alone cannot inflate the point.
        share = min(0.1, 2 / math.sqrt(self.epochs * self.rows(objective) / self.batch_size))
        for index, t in self.epoch(objective):
            loss, gradient = euclidean(objective, frame, index)
            g, total, k = flat(objective, frame, gradient), total + loss * len(index), k + 1
            scale = scale or xp.length(g)
            g = g / (scale or 1)
            mean = mean + (1 - self.momentum) / (1 - self.momentum**k) * (g - mean)
            square = square + (1 - self.memory) / (1 - self.memory**k) * (g * g - square)
            if self.rate is None:
                t *= share * max(unit, frame.size()) / math.sqrt(g.size)
            frame = frame.retract(frame.project(objective.unpack(-t * mean / (xp.sqrt(square) + 1e-10))))
        return arrived(objective, frame, total), (unit, mean, square, k, scale)

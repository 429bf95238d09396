from typing import Any

from ..problem import Evaluation, Objective
from .schedules import Step
from .stochastic import Stochastic, arrived, euclidean, flat


class SGD(Stochastic):
    """Riemannian stochastic gradient descent (Bonnabel 2013): v ← momentum v + g, x ← retraction(x, -η v).

    By default η starts at what the curvature allows, and falls linearly to zero over the epochs.
    """

    momentum: float

    def __init__(self, step: Step = None, batch_size: int = 32, momentum: float = 0.0, epochs: int = 10) -> None:
        super().__init__(step, batch_size, epochs, momentum=momentum)

    def init(self, objective: Objective, at: Evaluation) -> Any:
        return (1 - self.momentum) * self.safe_step(at) / 2, 0.0

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        (first_step, velocity), frame, total = state, at.frame, 0.0
        for index, t in self.epoch(objective, first_step):
            loss, gradient = euclidean(objective, frame, index)
            g, total = flat(objective, frame, gradient), total + loss * len(index)
            if self.momentum:
                g = velocity = objective.pack(frame.project(objective.unpack(self.momentum * velocity + g)))
            frame = frame.retract(objective.unpack(-t * g))
        return arrived(objective, frame, total), (first_step, velocity)

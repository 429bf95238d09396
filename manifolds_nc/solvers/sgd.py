from typing import Any

from ..backend import xp
from ..problem import Evaluation, Objective
from .schedules import Step
from .stochastic import Pace, Stochastic, arrived, euclidean, flat


class SGD(Stochastic):
    """Riemannian stochastic gradient descent (Bonnabel 2013): v ← momentum v + g, x ← retraction(x, -η v).

    By default η is what the curvature allows, times a factor that falls linearly to zero over the epochs.
    """

    momentum: float

    def __init__(self, step: Step = None, batch_size: int = 32, momentum: float = 0.0, epochs: int = 10) -> None:
        super().__init__(step, batch_size, epochs, momentum=momentum)

    def init(self, objective: Objective, at: Evaluation) -> Any:
        self.rows(objective)
        return Pace(objective), 0.0

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        (pace, velocity), frame, total = state, at.frame, 0.0
        for index, t in self.epoch(objective):
            loss, gradient = euclidean(objective, frame, index)
            g, total = flat(objective, frame, gradient), total + loss * len(index)
            if self.rate is None:  # before the momentum, which would otherwise carry a spike at a later, longer step
                g = g * ((1 - self.momentum) * pace.step(frame, index, xp.length(g)))
            if self.momentum:
                g = velocity = objective.pack(frame.project(objective.unpack(self.momentum * velocity + g)))
            frame = frame.retract(objective.unpack(-t * g))
        return arrived(objective, frame, total), (pace, velocity)

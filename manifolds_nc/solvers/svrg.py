from ..backend import trees
from ..loop import Status, Stop
from ..problem import Evaluation, Objective, Problem
from .schedules import Step
from .stochastic import Stochastic, euclidean, flat


class SVRG(Stochastic):
    """Stochastic variance-reduced gradients (Johnson and Zhang 2013); on `PCA`, Shamir's VR-PCA.

    Each epoch corrects its batches' Euclidean gradients by their errors at the epoch's first point, so that a
    constant step converges linearly. It runs until it converges, or for `epochs`. The default step is halved
    whenever an epoch fails to lower the cost.
    """

    def __init__(self, step: Step = None, batch_size: int = 32, epochs: int | None = None) -> None:
        super().__init__(step, batch_size, epochs)

    def estimates(self, problem: Problem) -> bool:
        return False

    def init(self, objective: Objective, at: Evaluation) -> float:
        return self.safe_step(at) / 2

    def step(self, objective: Objective, at: Evaluation, state: float) -> tuple[Evaluation, float]:
        frame = at.frame
        try:
            for index, t in self.epoch(objective, state, fade=False):
                here, there = euclidean(objective, frame, index)[1], euclidean(objective, at.frame, index)[1]
                gradient = trees.apply(lambda a, b, whole: a - b + whole, here, there, at.euclidean_gradient)
                frame = frame.retract(objective.unpack(-t * flat(objective, frame, gradient)))
        except Stop as stop:
            if self.rate is not None or stop.status is not Status.NON_FINITE:
                raise
            return at, state / 2
        new = Evaluation(objective, frame)
        worse = (
            not new.cost <= at.cost + 64 * objective.epsilon * abs(at.cost) and not new.gradient_norm < at.gradient_norm
        )
        return (at, state / 2) if self.rate is None and worse else (new, state * 1.1)

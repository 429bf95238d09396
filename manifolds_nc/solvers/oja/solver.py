import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from ... import arguments
from ...backend import xp
from ...loop import Status, Stop
from ...manifolds.orthogonal import householder
from ...problem import Evaluation, Objective, Problem
from ..saddles import negative_curvature
from ..schedules import Step, Stepped, check_step, step_at, steps_from
from .adaptive import Adaptive
from .learner import Learner
from .textbook import Textbook


@dataclass(frozen=True, init=False, repr=False)
class Oja(Stepped):
    """Oja's iteration for `PCA`: X ← X + ηₖ Aₖ X, orthonormalised (Oja 1982). Rows are taken in the order given.

    Aₖ is the mean of a aᵀ over the next `batch_size` rows, the next matrix of a stream, or the problem's one matrix.
    `step` is η: a number, a function of k = 1, 2, …, or None to adapt it to the data. An iteration of the loop takes
    one batch of a stream, or one chunk of an array.

    It asks `problem.matrix` for `kind` ("rows", "matrices" or "fixed") and `pieces()`, and of rows for their mean,
    `offset`, unless it `learns_mean`.
    """

    rate: Step
    batch_size: int
    epochs: int

    def __init__(self, step: Step = None, batch_size: int = 1, epochs: int = 1) -> None:
        check_step(step)
        arguments.count(batch_size, "batch_size")
        arguments.count(epochs, "epochs")
        vars(self).update(rate=step, batch_size=batch_size, epochs=epochs)

    def estimates(self, problem: Problem) -> bool:
        if not hasattr(problem, "matrix"):
            raise TypeError(f"Oja solves PCA and PCA.from_matrix, found {problem}. For a FiniteSum try SGD().")
        return problem.matrix.kind != "fixed"

    def init(self, objective: Objective, at: Evaluation) -> Any:
        matrix = objective.derivatives.matrix  # type: ignore[union-attr]
        if matrix.kind == "fixed":
            return 0.0
        if matrix.once and self.epochs > 1:
            raise ValueError(f"epochs is {self.epochs}, but an iterator can be read only once. Pass a list.")
        learner: Learner
        mean = None if matrix.learns_mean else xp.place(matrix.offset, objective.device)
        if self.rate is None:
            learner = Adaptive(at.point, mean, self.batch_size, objective.rng)
        else:
            learner = Textbook(at.point, mean, self.batch_size, partial(steps_from, self.rate))
            learner.expected = self.epochs * matrix.known_rows
        return learner, Reader(matrix, self.epochs)

    def step(self, objective: Objective, at: Evaluation, state: Any) -> tuple[Evaluation, Any]:
        matrix = objective.derivatives.matrix  # type: ignore[union-attr]
        if matrix.kind == "fixed":
            return self._ascend(objective, at, state)
        learner, pieces = state
        try:
            _feed(learner, pieces, matrix.kind, objective.device)
        finally:
            if learner.learns_mean:
                matrix.learned = learner.mean
        X, covariance = learner.answer()
        if not math.isfinite(xp.length(covariance) + xp.length(X)):
            raise Stop(Status.NON_FINITE, "An update overflowed. Try a shorter step, or rescale the data.")
        if matrix.kind == "rows":
            covariance = covariance * (learner.count / max(learner.count - 1, 1))
        new = objective(X)
        new.estimate = -float(xp.diagonal(covariance).sum()), -2 * X.dot(covariance)
        return new, state

    def revise(self, objective: Objective, at: Evaluation, state: Any) -> None:
        found = negative_curvature(at) if objective.manifold.dim else None
        if found and found[1] < -(objective.accuracy**0.5) * xp.length(at.euclidean_gradient):
            message = "These eigenvectors are not the leading ones. Try a shorter step, a random start, or Lanczos()."
            raise Stop(Status.STALLED, message)

    def _ascend(self, objective: Objective, at: Evaluation, largest: float) -> tuple[Evaluation, float]:
        """Projected gradient ascent. The state is the largest |A x| so far, which makes a step that is safe."""
        AX = at.euclidean_gradient / -2
        largest = max(largest, float(xp.sqrt((AX * AX).sum(axis=0)).max()))
        t = 1 / (largest or 1) if self.rate is None else step_at(self.rate, objective.iteration)
        return objective(householder(at.point + t * AX)), largest


class Reader:
    """The pieces of all epochs. Out of a checkpoint it first skips those that were taken, and checks them."""

    _pieces: Iterator[Any] | None = None

    def __init__(self, matrix: Any, epochs: int) -> None:
        self.matrix, self.epochs, self.taken, self.checksum = matrix, epochs, 0, 0.0

    def take(self) -> Any:
        if self._pieces is None:
            self._pieces = chain.from_iterable(self.matrix.pieces() for _ in range(self.epochs))
            if not math.isclose(sum(map(_checksum, islice(self._pieces, self.taken))), self.checksum, rel_tol=1e-5):
                raise ValueError("the checkpoint belongs to another stream. Give the same one, from its beginning.")
        if (piece := next(self._pieces, None)) is not None:
            self.taken, self.checksum = self.taken + 1, self.checksum + _checksum(piece)
        return piece


def _checksum(piece: Any) -> float:
    entries = getattr(piece, "A", piece) if hasattr(piece, "times") else piece
    if hasattr(entries, "rmatvec"):
        return 1.0
    return entries.shape[0] + xp.length(entries.data[:64] if hasattr(entries, "tocsr") else entries[0])


def _feed(learner: Learner, pieces: Reader, kind: str, device: bool) -> None:
    piece = pieces.take()
    if piece is None and not learner.waiting:
        raise Stop(Status.COMPLETED, f"Read {learner.count} {kind}.")
    if piece is None:
        learner.flush()
    elif kind == "rows":
        learner.feed(xp.place(piece, device))
    else:
        placed = piece.place(device)
        learner.take_matrix(lambda U: placed.times(U.T).T)

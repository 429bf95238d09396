"""When a run has converged, in a sense that does not depend on the scale of the cost or on the start."""

import math
from collections import deque

from ..problem import Certificate, Evaluation


class Test:
    """Without `tol` or `relative_gap`, gradient norm over curvature estimates the distance to the answer.

    That distance must be small beside the point's size. The curvature is the least of what the solver saw lately and
    of one fresh probe, since a value from far away can be wrong by any factor.
    """

    def __init__(self, tol: float | None, relative_gap: float | None) -> None:
        self.tol, self.relative_gap = tol, relative_gap
        self.certificate: Certificate | None = None
        self.restart()

    def restart(self) -> None:
        self.seen: deque[float] = deque(maxlen=10)
        self.idle = 0  # steps since the cost or the gradient norm last set a record
        self._best_cost = self._best_norm = self._probed_norm = self._certified_norm = math.inf
        self._probed, self._since_probe = math.inf, 0

    def passed(self, at: Evaluation) -> str | None:
        """Why this iterate is the answer, if it is. Each iterate must be shown once."""
        objective, norm, cost = at.objective, at.gradient_norm, at.cost
        self.idle += 1
        if norm < self._best_norm or cost < self._best_cost:
            self.idle, self._best_norm, self._best_cost = 0, min(norm, self._best_norm), min(cost, self._best_cost)
        if at.error is None and not objective.device:  # else it may be known already
            at.size = at.frame.size()
        objective.largest_size = max(objective.largest_size, at.size)
        objective.largest_cost = max(objective.largest_cost, abs(cost))
        if self.tol is not None and not norm <= self.tol or self.tol == 0:
            return None
        if self.relative_gap is not None:
            due = norm <= self._certified_norm / 30 if at.unproven is None else not (at.unproven and norm)
            return self._proven(at) if due else None
        if self.tol is not None:
            return f"The gradient norm is below tol={self.tol:g}."
        if at.error is None and objective.problem.convexity:
            at.error = norm / objective.problem.convexity
        if at.error is not None:
            return _NEAR if at.error <= objective.accuracy * at.unit else None
        resting = self.idle > 0 and self.idle % 10 == 0
        if not norm or (resting or self._probed == math.inf and not self.seen) and _is_rounding(at):
            return _ZERO
        if at.curvature is not None:
            self.seen.append(abs(at.curvature))
        curvature = min(self.seen) if self.seen else self._probed
        self._since_probe += 1
        stale = not self.seen and (norm < self._probed_norm / 100 or self._since_probe > 100)
        if not stale and not _is_near(at, curvature, resting):
            return None
        self._probed, self._probed_norm, self._since_probe = abs(at.probed), norm, 0
        if not math.isfinite(self._probed) or _is_near(at, self._probed, resting):
            self._probed = at.smooth_curvature()
        return _NEAR if _is_near(at, min([self._probed, *self.seen]), resting) else None

    def passed_at_stall(self, at: Evaluation) -> str | None:
        """Why a point that the solver cannot improve is the answer, as nearly as rounding lets anyone find it."""
        if self.relative_gap is not None and (self.tol is None or at.gradient_norm <= self.tol):
            return self._proven(at)
        if self.tol is not None:
            return None
        if _is_rounding(at):
            return _ZERO
        resolved = at.objective.probe / 8 * at.reach(at.flat_gradient) * at.smooth_curvature()
        return _NEAR if at.gradient_norm <= resolved else None

    def _proven(self, at: Evaluation) -> str | None:
        self._certified_norm = at.gradient_norm
        self.certificate = at.certify()
        if self.certificate is None:
            raise ValueError("relative_gap needs a problem that has a certificate, and this one has none. Use tol.")
        if self.relative_gap is not None and self.certificate.relative_gap <= self.relative_gap:
            return f"The certificate proves a relative gap of {self.certificate.relative_gap:.2g}."
        return None


_ZERO = "The gradient is zero to rounding."
_NEAR = "The gradient is negligible beside the cost's curvature."


def _is_rounding(at: Evaluation) -> bool:
    return at.gradient_norm <= 8 * at.objective.epsilon * at.frame.cancelled(at.euclidean_gradient)


def _is_near(at: Evaluation, curvature: float, resting: bool) -> bool:
    objective = at.objective
    if not at.gradient_norm <= curvature * objective.accuracy * at.unit:
        return False
    # A much flatter direction may not have shown itself yet. So go on while the cost still resolves what is left to
    # gain, or, where the least cost is zero, for half as many digits again. Those are digits of the point itself,
    # unless the cost has fallen towards zero: a point near the origin may simply live on a tiny scale.
    distance, reach = at.gradient_norm / curvature, at.reach(at.flat_gradient)
    vanishing = abs(at.cost) <= objective.accuracy * objective.largest_cost
    exact = objective.accuracy**1.5 * (reach if vanishing else min(reach, at.size)) + 4 * objective.epsilon * at.size
    gain = at.gradient_norm * distance
    settled = (
        resting or gain <= 16 * objective.epsilon * abs(at.cost) or distance <= exact and abs(at.cost) < 1e4 * gain
    )
    return settled and distance <= objective.accuracy * reach

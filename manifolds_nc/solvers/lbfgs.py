from collections import deque
from dataclasses import dataclass
from typing import Any

from .. import arguments
from ..backend import Array, xp
from ..loop import Stop
from ..problem import Evaluation, Objective
from .line_search import first_step, search
from .saddles import Descent


class Memory:
    """The latest steps S and changes of gradient Y, in a ring, with the inverse of the upper triangle R of S Yᵀ."""

    def __init__(self, size: int, like: Array) -> None:
        self.steps, self.changes = xp.zeros((2, size, like.size), like)
        self.inverse, self.products = xp.zeros((size, size), like), xp.zeros(size, like)
        self.count, self.scale = 0, 1.0

    def remember(self, at: Evaluation, step: Array, change: Array, product: float, size: float) -> None:
        """The search has the pair's `product` and a bound on the change's `size`, so a GPU need not be awaited."""
        row, product = self.count % len(self.steps), product / (size or 1)
        if not product > 0:
            return
        # Scaling a pair changes nothing, but keeps its products in range for a cost of any size.
        self.steps[row], self.changes[row] = step, change
        change = self.changes[row]
        change /= size
        # The inverse of R without its oldest row and column is the same part of R's inverse.
        used, inverse = min(self.count + 1, len(self.steps)), self.inverse
        inverse[row] = inverse[:, row] = 0
        inverse[:used, row] = inverse[:used, :used].dot(at.inner(self.steps[:used], change)) / -product
        inverse[row, row] = 1 / product
        self.products[row] = product / size
        self.scale = product / size / at.inner(change, at.flat_precondition(change))
        self.count += 1

    def newton(self, at: Evaluation) -> Array:
        """Minus the inverse Hessian's estimate times the gradient: the two-loop recursion, a product for each loop."""
        used, g = min(self.count, len(self.steps)), at.flat_gradient
        S, Y, inverse = self.steps[:used], self.changes[:used], self.inverse[:used, :used]
        a = inverse.dot(at.inner(S, g))
        r = self.scale * at.flat_precondition(a.dot(Y) - g)
        return r - (self.products[:used] * a + at.inner(Y, r)).dot(inverse).dot(S)


class TransportedMemory:
    """`Memory` for opaque tangent vectors, which must be carried along: the two-loop recursion itself."""

    def __init__(self, size: int) -> None:
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=size)
        self.count = 0

    def remember(self, at: Evaluation, step: Array, change: Array, product: float, size: float) -> None:
        self.pairs = deque(((at.project(s), at.project(y), p) for s, y, p in self.pairs), self.pairs.maxlen)
        if (product := float(at.inner(change, step := at.project(step)))) > 0:
            self.pairs.append((step, change, product))
            self.count += 1

    def newton(self, at: Evaluation) -> Array:
        q, shares = -at.flat_gradient, []
        for s, y, product in reversed(self.pairs):
            shares.append(at.inner(q, s) / product)
            q = q - shares[-1] * y
        _, y, product = self.pairs[-1]
        r = product / at.inner(y, at.flat_precondition(y)) * at.flat_precondition(q)
        for s, y, product in self.pairs:
            r = r + (shares.pop() - at.inner(r, y) / product) * s
        return r


@dataclass(frozen=True)
class LBFGS(Descent):
    """Limited-memory BFGS in compact form (Byrd, Nocedal and Schnabel 1994), from the last `memory` steps.

    The history stays in coordinates and is not transported; only the direction is projected. By default it holds 10
    steps, or up to 30 where points are so small that more cost nothing.
    """

    memory: int | None = None

    def __post_init__(self) -> None:
        if self.memory is not None and arguments.count(self.memory, "memory") > 1000:
            raise ValueError(f"memory is {self.memory}, expected at most 1000.")

    def begin(self, objective: Objective, at: Evaluation) -> Evaluation:
        objective.preconditioner = objective.preconditioner or objective.problem.whitening(at.point)
        return at

    def init(self, objective: Objective, at: Evaluation) -> Any:
        if objective.opaque:
            return TransportedMemory(self.memory or 5)
        return Memory(self.memory or min(max(30_000 // at.flat_gradient.size, 10), 30), at.flat_gradient)

    def step(self, objective: Objective, at: Evaluation, state: Memory) -> tuple[Evaluation, Memory]:
        if state.count:
            direction = at.project(state.newton(at))
            try:
                new, t = search(at, direction)
            except Stop:
                return self.step(objective, at, self.init(objective, at))
        else:
            direction = -at.flat_precondition(at.flat_gradient)
            direction = first_step(at, direction) * direction
            new, t = search(at, direction)
        step, change = direction if t == 1 else t * direction, new.flat_gradient - at.flat_gradient
        state.remember(new, step, change, new.rise, at.gradient_norm + new.gradient_norm)
        return new, state

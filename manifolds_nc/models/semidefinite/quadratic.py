from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
import scipy
from autograd import value_and_grad

from ... import arguments
from ...backend import Array, is_operator, xp
from ...linalg import matmul
from ...loop import Solver
from ...manifolds import Euclidean
from ...problem import Certificate, Evaluation, FiniteSum
from ...solvers import TrustRegions
from ...solvers.burer_monteiro import BurerMonteiro
from ...solvers.definite import floor
from .. import losses
from ..inputs import finite_matrix


class QuadraticNet(FiniteSum):
    """The mean loss of xᵀWWᵀx against y, plus penalty |W|²: one hidden layer of `width` squaring neurons.

    With M = WWᵀ this is the convex problem R(M) + penalty tr M over positive semidefinite M, whose optimum the default
    solver reaches from every start once `width` exceeds that optimum's rank or equals the number of columns of x.
    `loss` is "squared" (half the squared error), "logistic", or a function `loss(outputs, y)` that returns a mean.
    """

    loss: Callable[[Array, Array], Array]
    penalty: float
    convex: bool
    transposed, scale = False, 0.0

    def __init__(self, x: Any, y: Any, width: int, loss: Any = "squared", penalty: float = 0) -> None:
        self.penalty = arguments.number(penalty, "penalty", zero=True)
        if isinstance(loss, str) and loss == "cross-entropy":
            raise ValueError("loss is 'cross-entropy', but the net has one output. Use 'logistic' for two classes.")
        if is_operator(x) and not hasattr(x, "tocsr"):
            raise TypeError(f"x is {x!r:.60}, expected an array or a sparse matrix.")
        x, width = finite_matrix(x, "x"), arguments.count(width, "width")
        self.convex, self.widths = not callable(loss), (width, width)
        self.loss, y = losses.prepare(loss, y, x)
        if y.shape[1:] not in ((), (1,)):
            raise ValueError(f"y has shape {y.shape}, expected one number for each row of x: the net has one output.")
        super().__init__(Euclidean(x.shape[1], width), self._risk, (x, y.reshape(-1)))

    def _risk(self, W: Array, x: Array, y: Array) -> Array:
        return self.loss(_outputs(W, x), y) + self.penalty * anp.sum(W * W)

    def default_solver(self) -> BurerMonteiro:
        return BurerMonteiro()

    def local_solver(self) -> Solver:
        return TrustRegions()

    def manifold_of(self, point: Array) -> Euclidean:
        return Euclidean(*point.shape)

    def initial_point(self, rng: np.random.Generator) -> Array:
        """Random weights, whose outputs are about as large as the targets."""
        x, y = self.data
        W = rng.standard_normal(self.manifold.shape)
        outputs = xp.length(x @ xp.asarray(W, y))
        return W * (float(abs(y).sum()) ** 0.5 / outputs if outputs and y.any() else 1.0)

    def predict(self, point: Array, x: Any) -> Array:
        W = self.as_point(point, "point")
        x = finite_matrix(x, "x", len(W))
        return ((x @ xp.place(W, xp.on_device(x))) ** 2).sum(axis=1)

    def _convex_twin(self, point: Array) -> tuple[float, Any, np.ndarray, np.ndarray, np.ndarray]:
        """In float64 on the host: the loss, the twin's gradient S, the outputs, the loss's slopes, and x."""
        x, y = (xp.to_host(part).astype(np.float64, copy=False) for part in self.data)
        x = scipy.sparse.csr_array(x) if is_operator(x) else x
        outputs = _outputs(xp.to_host(point).astype(np.float64), x)
        loss, slopes = value_and_grad(self.loss)(outputs, y)
        identity = scipy.sparse.eye_array if is_operator(x) else np.eye
        S = x.T @ (scipy.sparse.diags_array(slopes) @ x if is_operator(x) else slopes[:, None] * x)
        S = (S + S.T) / 2 + self.penalty * identity(x.shape[1])
        return float(loss), S.tocsr() if is_operator(x) else S, outputs, slopes, x

    def slack(self, at: Evaluation) -> Any:
        return self._convex_twin(at.point)[1]

    def certificate(self, point: Array) -> Certificate | None:
        """By convexity, f(M) ≥ loss - slopes·outputs + ⟨S, M⟩; and tr M ≤ f(M) / penalty, as no loss is negative."""
        if not (self.convex and self.penalty):
            return None
        loss, S, outputs, slopes, x = self._convex_twin(point)
        cost, least = loss + self.penalty * xp.length(point.astype(np.float64)) ** 2, floor(S)
        rounding = 4 * (len(slopes) ** 0.5 + sum(point.shape)) * xp.epsilon(np.float64)
        shortfall = max(rounding * (abs(slopes) @ (x * x).sum(axis=1) + self.penalty) - least.value, 0)
        offset = loss - slopes @ outputs - (rounding + 16 * xp.epsilon(point.dtype)) * (cost + abs(slopes) @ outputs)
        bound = offset / (1 + shortfall / self.penalty)
        reason = (
            f"The cost is convex in M = WWᵀ, the penalty limits tr M, and the gradient in M has no eigenvalue below"
            f" {least.value:.2g}, as shown {least.how}."
        )
        return Certificate.between(cost, bound if bound > 0 else 0.0, reason)


def _outputs(W: Array, x: Array) -> Array:
    return anp.sum(matmul(x, W) ** 2, axis=1)

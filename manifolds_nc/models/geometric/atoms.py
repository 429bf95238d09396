"""Traces and determinants of a positive definite variable, with their derivatives in a geodesic chart.

X is exp(s / n) L Lᵀ, where s = log det X is an ordinary coordinate. Near it, L Lᵀ becomes L exp(S) Lᵀ for symmetric S
of trace 0. Let the columns of Q be those of Lᵀ C, made orthonormal for a determinant or of total length 1 for a trace,
and P = Q Qᵀ. Then to second order

    log det(Cᵀ X C) grows by tr(P S) + [tr(P S S) - tr(P S P S)] / 2,
    log tr(Cᵀ X C)  grows by tr(P S) + [tr(P S S) - tr(P S)²] / 2,

and the same holds for X⁻¹ with L⁻¹ C and -S.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...backend import Array, xp
from .symbols import Symbol, subscript


class Matrix(Symbol):
    """As a symbol it stands for det X."""

    def __init__(self, name: str, order: int) -> None:
        super().__init__(name, ())
        self.order, self.dim = order, order * (order + 1) // 2
        self.rows, self.columns = np.triu_indices(order)
        self.identity = (self.rows == self.columns) * 1.0
        self.scales = np.where(self.identity, 1, math.sqrt(2))  # which make the triangle's dot product the trace's

    def label(self, element: int, depth: int = 0) -> str:
        return f"det({self.name})"

    def traceless(self, w: Array) -> Array:
        return w - (w @ self.identity)[..., None] / self.order * self.identity

    def symmetric(self, w: Array) -> Array:
        S = np.empty((self.order, self.order))
        S[self.rows, self.columns] = S[self.columns, self.rows] = self.traceless(w) / self.scales
        return S

    def sandwich(self, A: Array, B: Array) -> Array:
        """The matrix of the quadratic form tr(A S B S)."""
        i, j = self.rows, self.columns
        crossed = A[i][:, j] * B[j][:, i]
        products = A[i][:, i] * B[j][:, j] + A[j][:, j] * B[i][:, i] + crossed + crossed.T
        return products * np.outer(self.scales, self.scales / 4)


class Atom(Symbol):
    """tr(Cᵀ X C) or det(Cᵀ X C) for each C among `factors`, with X⁻¹ for X if `inverted`."""

    convex = True

    def __init__(self, template: str, matrix: Matrix, inverted: bool, factors: Array, determinant: bool) -> None:
        super().__init__(template, factors.shape[:-2])
        self.matrix, self.inner = matrix, frozenset([matrix])
        self.factors, self.inverted, self.determinant = factors.reshape(-1, *factors.shape[-2:]), inverted, determinant
        self.kind = matrix, inverted, determinant, factors.shape[-1]  # atoms of one kind are computed together
        self.degree = (-1 if inverted else 1) * (factors.shape[-1] if determinant else 1) / matrix.order  # in det X

    def label(self, element: int, depth: int = 0) -> str:
        return self.name.format(subscript(element, self.shape), self.matrix.name + "^-1" * self.inverted)


class Batch:
    """Atoms of one kind."""

    def __init__(self, atoms: Sequence[Atom]) -> None:
        self.matrix, self.inverted, self.determinant, _ = atoms[0].kind
        factors = np.concatenate([atom.factors for atom in atoms])
        largest = abs(factors).max(axis=-2 if self.determinant else (-2, -1), keepdims=True)
        self.offsets, self.rows = 2 * np.log(largest).sum(axis=(-2, -1)), xp.transpose(factors / largest).copy()


class Chart:
    """The atoms of one matrix at L Lᵀ, whose determinant is 1."""

    def __init__(self, matrix: Matrix, batches: Sequence[Batch], L: Array) -> None:
        self.matrix, self.batches, self.L = matrix, batches, L
        self.bases, logs = [], [np.zeros(0)]
        self.spread = 1.0  # the most that a determinant's rows cancel each other
        for batch in batches:
            factor = self.inverse.T if batch.inverted else L
            rows = (batch.rows.reshape(-1, len(L)) @ factor).reshape(batch.rows.shape)
            if batch.determinant:
                Q, R = np.linalg.qr(xp.transpose(rows))
                self.bases.append(xp.transpose(Q))
                self.spread = max(self.spread, float((np.linalg.norm(rows, axis=-1) / abs(xp.diagonal(R))).max()))
                logs.append(batch.offsets + 2 * np.log(abs(xp.diagonal(R))).sum(axis=-1))
            else:
                squares = xp.inner(rows, rows, 2)
                self.bases.append(rows / np.sqrt(squares)[:, None, None])
                logs.append(batch.offsets + np.log(squares))
        self.logs = np.concatenate(logs)

    @cached_property
    def inverse(self) -> Array:
        lengths = abs(self.L).max(axis=1)
        return xp.inv(self.L / lengths[:, None]) / lengths

    @cached_property
    def condition(self) -> float:
        """Of L with rows of one size, as rounding treats them."""
        values = xp.singular_values(self.L / abs(self.L).max(axis=1, keepdims=True))
        return float(values[0] / values[-1])

    @cached_property
    def projections(self) -> list[Array]:
        """The coordinates of each P."""
        i, j = self.matrix.rows, self.matrix.columns
        products = [Q[:, 0, i] * Q[:, 0, j] if Q.shape[1] == 1 else (xp.transpose(Q) @ Q)[:, i, j] for Q in self.bases]
        return [P * self.matrix.scales for P in products]

    def gradients(self) -> Array:
        signed = [-P if batch.inverted else P for batch, P in zip(self.batches, self.projections)]
        return self.matrix.traceless(np.concatenate([np.zeros((0, self.matrix.dim)), *signed]))

    def curvature(self, weights: Array) -> Array:
        """Of the atoms' weighted sum. The identity, which is no direction of the chart, gets a curvature of its own."""
        matrix, n = self.matrix, self.matrix.order
        H, total = np.outer(matrix.identity, matrix.identity) * (weights.sum() / n + 1e-6), np.zeros((n, n))
        for batch, Q, P in zip(self.batches, self.bases, self.projections):
            w, weights = weights[: len(Q)], weights[len(Q) :]
            total += (Q * w[:, None, None]).reshape(-1, n).T @ Q.reshape(-1, n)
            if batch.determinant:
                for weight, basis in zip(w, Q):
                    H -= weight * matrix.sandwich(basis.T @ basis, basis.T @ basis)
            else:
                H -= (P.T * w) @ P
        return H + matrix.sandwich(total, np.eye(n))

    def move(self, w: Array) -> "Chart":
        values, U = xp.eigh(self.matrix.symmetric(w))
        return Chart(self.matrix, self.batches, self.L @ (U * np.exp(values / 2)) @ U.T)

"""One predictor-corrector step along the central path of the homogeneous model.

Each term has a dual weight ν > 0 and a slack σ > 0. With λ the sum of the weights in a term's group, and c the
gradient of the last coordinate, the optimum solves

    log(ν / λ) - z = σ,    Aᵀν + c = 0,    ν σ = 0.

The first says that each posynomial is at most 1, however large z is: no exponential is ever linearised. An equality
is a row with a weight of either sign and no slack. The homogeneous model scales all unknowns by θ and adds κ, the
duality gap reversed, so that a program with no optimum sends θ to 0. Each step is followed by a division by θ.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...backend import Array
from .layout import Position, dot
from .newton import Newton


@dataclass
class Iterate:
    at: Position
    weights: Array  # ν, for all rows
    slacks: Array  # σ, for the terms
    kappa: float
    pull: float  # the length of c: 0 while only feasibility is in question
    floor: float = 1e-8  # a proximal term on the multipliers, which keeps the Newton matrix within float64's reach
    radius: float = 2.0  # the longest stretch of a matrix in one step
    limited: bool = False  # whether that cut the last step short

    def __post_init__(self) -> None:
        at, layout = self.at, self.at.layout
        nu = self.weights[: layout.terms]
        self.totals = layout.sums(nu)  # λ
        self.largest = float(self.totals.max())
        self.room = -at.z  # what the slacks should be
        self.room[: layout.terms] += np.log(nu / self.totals[layout.groups])
        self.residual = at.transposed @ self.weights
        self.residual[-1] += self.pull
        self.imbalance = float((abs(self.residual) / layout.scales).max())
        self.levels = layout.levels(at.z)
        self.mismatch = float(abs(at.z[layout.terms :]).max(initial=0))  # of the equalities
        self.excess = float(self.levels[1:].max(initial=-np.inf))  # of the inequalities
        self.violation = max(self.excess, self.mismatch)
        self.gap = self.pull * float(self.levels[0]) + dot(self.weights, self.room)

    @cached_property
    def error(self) -> float:
        """How far the conditions of optimality are from holding. Each is free of the program's units."""
        products = dot(self.weights[: len(self.slacks)], self.slacks)
        errors = self.violation, abs(self.gap), self.imbalance / max(self.largest, 1), products
        return max(errors) if math.isfinite(sum(errors)) else math.inf


def first_iterate(at: Position, pull: float = 1.0) -> Iterate:
    """Each group has the weight 1, shared equally, and the slacks are as large as the start is wrong."""
    layout, weights = at.layout, np.zeros(len(at.z))
    weights[: layout.terms] = nu = 1 / layout.counts[layout.groups]
    room = np.log(nu) - at.z[: layout.terms]
    slack = max(1.0, math.sqrt((dot(room, room) + (at.z[layout.terms :] ** 2).sum()) / len(weights)))
    return Iterate(at, weights, np.full(layout.terms, slack), slack * float(nu.mean()), pull)


def advance(now: Iterate, newton: Newton) -> Iterate:
    at, layout, kappa, room = now.at, now.at.layout, now.kappa, now.room
    T, groups = layout.terms, layout.groups
    nu, sigma = now.weights[:T], now.slacks
    mu = (dot(nu, sigma) + kappa) / (T + 1)
    _factor(now, newton, mu)
    primal, gap = room.copy(), kappa + dot(now.weights, room)
    primal[:T] -= sigma
    u_theta, v_theta = newton.solve(primal - 2 * room, -now.residual)  # the response to θ, beyond scaling ν
    pivot = 2 * kappa - gap - now.pull * u_theta[-1] - dot(room, v_theta)
    v_theta += now.weights

    def direction(h: Array, eta: float, centre: Array, centre_kappa: float, error: float) -> tuple[Any, ...]:
        """Shrinks the residuals by the share `eta`, and changes ν σ by ν × `centre`. Last comes the longest step."""
        u, v = newton.solve(h, -eta * now.residual, error)
        theta = (centre_kappa + eta * gap + now.pull * u[-1] + dot(room, v)) / pivot
        v += theta * v_theta
        growth = v[:T] / nu
        d_sigma, d_kappa = centre - sigma * growth, centre_kappa - kappa * theta
        fall = -min(growth.min(), (d_sigma / sigma).min(), theta, d_kappa / kappa, -1e-9)
        return u + theta * u_theta, v, growth, d_sigma, theta, d_kappa, 1 / fall

    _, v, growth, d_sigma, theta, d_kappa, longest = direction(-room, 1.0, -sigma, -kappa, math.inf)
    alpha = min(longest, 1.0)
    gamma = max((1 - alpha) ** 2, 1e-4)
    # Mehrotra's corrector for ν σ, and likewise for θ log(ν / λ).
    centre, total = gamma * mu / nu - sigma - growth * d_sigma, (layout.sums(v[:T]) / now.totals)[groups]
    h = (gamma - 1) * primal
    h[:T] += centre + alpha * (growth - total) * (0.5 * (growth + total) - theta)
    u, v, _, d_sigma, theta, d_kappa, longest = direction(
        h, 1 - gamma, centre, gamma * mu - kappa - theta * d_kappa, 0.01 * now.imbalance + 1e-14
    )
    alpha = min(0.99 * longest, 1.0)
    excess = at.stretch(u) / now.radius - max(theta, 0) if layout.curved else 0.0
    if limited := excess * alpha > 1:
        alpha = 1 / excess
    scale = 1 / (1 + alpha * theta)
    step, slacks, left = alpha * scale * u, (sigma + alpha * d_sigma) * scale, (1 - alpha * (1 - gamma)) * scale
    # While θ falls the weights keep their size, so only a step that is not scaled up balances them.
    step[: layout.curved] /= max(scale, 1)
    new = Iterate(
        at.move(step), (now.weights + alpha * v) * scale, slacks, (kappa + alpha * d_kappa) * scale, now.pull,
        limited=limited,
    )  # fmt: skip
    # The slacks take up what they can of the error of linearising the logarithm.
    new.slacks = np.minimum(np.maximum(new.room[:T] - left * primal[:T], slacks / 10), slacks * 10)
    # Rounding in the factorisation shows in the dual residual, and too high a floor in the primal one.
    lagging = new.imbalance > 3 * left * now.imbalance + 1e-12 * new.largest and new.imbalance > new.violation
    new.floor = min(now.floor * 10, 1e-5) if lagging and mu < 1e-7 else now.floor
    if new.violation > 3 * left * now.violation + 1e-12 and new.violation > new.imbalance / new.largest:
        new.floor = max(now.floor / 10, 1e-12) if mu < 1e-7 else now.floor
    if layout.curved:
        bend = dot(abs(new.at.z - at.z - at.matrix @ step), abs(now.weights)) / now.largest
        new.radius = min(2 * now.radius, 16.0) if limited and bend < 0.01 else 2.0
    return new


def _factor(now: Iterate, newton: Newton, mu: float) -> None:
    """Eliminates the changes in σ and λ. An equality is held as stiffly as a tight inequality is."""
    at, layout = now.at, now.at.layout
    weights, curvature = np.empty(len(at.z)), None
    weights[: layout.terms] = w = now.weights[: layout.terms] / (1 + now.slacks)
    weights[layout.terms :] = now.largest / max(now.floor, min(1e-2 * mu, 1e-4)) / layout.stiffness[layout.terms :]
    if layout.curved:  # damped as by Levenberg and Marquardt, since far from the answer a log-sum-exp is nearly flat
        curvature = at.curvature(now.weights)
        curvature[np.diag_indices(layout.curved)] += 0.1 * np.linalg.norm(now.residual[: layout.curved])
    outer = 1 / (layout.sums(w * now.slacks) + now.floor * layout.group_stiffness * now.totals)
    # Where the optima reach to infinity, the barrier alone would push the point out of the floating-point range.
    damping = 1e-4 * min(mu, 1 / mu) * layout.scales**2
    damping[-1] = 0
    newton.factor(at, weights, outer, curvature, damping)

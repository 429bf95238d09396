import copy
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ...backend import Array, trees, xp
from ...manifolds import SPD, Positive, Product
from ...manifolds.base import Point
from ...problem import Certificate, Equality, Evaluation, Inequality, Problem
from ...problem.constraints import Multipliers
from ...solve import solve
from ...solvers.interior_point import InteriorPoint
from .atoms import Matrix
from .certificate import lower_bound
from .expressions import Constraint, Expression, expression, union
from .form import Form
from .operands import check_convex, refusal
from .position import Position
from .slopes import Lagrangian, Slopes
from .symbols import listed
from .tables import read_arrays


class Scalar(Positive):
    """One positive number."""

    def __init__(self) -> None:
        self.shape, self._arguments, self.dim = (), (), 1


class GeometricProgram(Problem):
    """Minimises a posynomial, or maximises a monomial, subject to posynomial <= monomial and monomial == monomial.

    A point is a dict by name. The result has `sensitivities`, d log cost / d log parameter by name, and `multipliers`,
    an array for each constraint: raising its larger, or its right, side by 1% improves the cost by that many percent.
    """

    trusted = True

    def __init__(self, objective: Any, constraints: Iterable[Constraint] = (), maximize: bool = False) -> None:
        self.objective, self.declared = expression(objective, ("The objective", objective)), _constraints(constraints)
        if self.objective.size != 1:
            raise ValueError(
                f"objective has shape {self.objective.shape}, expected a scalar. Sum it, or pick an entry."
            )
        context = ("Maximising" if maximize is True else "Minimising", self.objective)
        minimized = self.objective._inverse(context) if maximize else self.objective
        check_convex(minimized, context)
        if minimized.terms.logs.max(initial=-np.inf) == -np.inf:
            raise refusal(context, "it is always 0")
        symbols = union([minimized, *(c.ratio for c in self.declared)])
        ratios = [[c.ratio.terms for c in self.declared if c.equality == equality] for equality in (False, True)]
        self.form = form = Form(symbols, minimized.terms, *ratios)
        if not form.variables:
            raise ValueError(f"The program has no variable: its objective is {self.objective}.")
        self.firsts, nexts = [], [1, form.first_equality]  # the first element of each constraint
        for constraint in self.declared:
            self.firsts.append(nexts[constraint.equality])
            nexts[constraint.equality] += constraint.ratio.terms.size
        elements = form.group_elements
        kinds = {
            Inequality: elements[(elements > 0) & (elements < form.first_part)],
            Equality: np.arange(form.first_equality, form.elements),
        }
        self.kinds = [elements for elements in kinds.values() if len(elements)]
        self.values = form.values({})
        self._optimum: tuple[Position, Array] | None = None  # from the last solve, until a certificate uses it
        self._bound: float | None = None  # on the logarithm of the minimised cost
        scalar = Scalar()
        factors = {
            s.name: SPD(s.order) if isinstance(s, Matrix) else Positive(*s.shape) if s.shape else scalar
            for s in form.variables
        }
        generic = [kind(partial(self._logarithms, elements)) for kind, elements in kinds.items() if len(elements)]
        super().__init__(Product(**factors), self._cost, maximize=maximize, constraints=generic)

    @classmethod
    def from_arrays(
        cls, exponents: Any, log_coefficients: Any, groups: Any, equalities: Any = None
    ) -> "GeometricProgram":
        """With z = exponents @ log x + log_coefficients, minimises Σ exp z over group 0, with that of each other ≤ 1.

        `equalities` is a pair (F, f) for F log x + f = 0. The matrices may be sparse. A point is the vector x.
        """
        program = cls(*read_arrays(exponents, log_coefficients, groups, equalities))
        program.manifold = program.manifold.factors[0]  # type: ignore[attr-defined]
        return program

    def with_values(self, /, **values: Any) -> "GeometricProgram":
        """The same program with these parameters changed. Nothing is compiled again."""
        program = copy.copy(self)
        program.values, program._optimum, program._bound = self.form.values(values, self.values), None, None
        program.cost = program._cost
        program.constraints = tuple(
            type(c)(partial(program._logarithms, k)) for c, k in zip(self.constraints, self.kinds)
        )
        return program

    def __repr__(self) -> str:
        lines = [f"{'maximize' if self.maximize else 'minimize'} {self.objective}"]
        if self.declared:
            lines.append("subject to " + listed(map(repr, self.declared), ",\n" + " " * 28))
        return "GeometricProgram(" + ("\n" + " " * 17).join(lines) + ")"

    # As a problem

    def default_solver(self) -> InteriorPoint:
        return InteriorPoint()

    def initial_point(self, rng: np.random.Generator) -> Point:
        ones = [np.eye(s.order) if isinstance(s, Matrix) else np.ones(s.shape) for s in self.form.variables]
        return self._point(ones)

    def _point(self, arrays: list[Array]) -> Point:
        return dict(zip(self.manifold.names, arrays)) if isinstance(self.manifold, Product) else arrays[0]

    def _logarithms(self, elements: Any, /, *vector: Array, **point: Array) -> Array:
        return self.position(vector[0] if vector else point).logarithms()[elements]

    def _cost(self, /, *vector: Array, **point: Array) -> float:
        return abs(self._signed(self._logarithms(0, *vector, **point)))

    def _signed(self, logarithm: float) -> float:
        """The cost that solvers minimise, from the logarithm of the posynomial."""
        return float(-np.exp(-logarithm) if self.maximize else np.exp(logarithm))

    def derivatives(self, like: Point, dtype: Any = None) -> Any:
        def cost(logs: Array) -> tuple[float, Array]:
            return (value := self._signed(logs[0])), abs(value) * np.eye(1, len(logs))[0]

        return Slopes(self, like, cost)

    def penalized(self, cost: Any, like: Point, dtype: Any, multipliers: Multipliers) -> Any:
        return Lagrangian(self, cost, like, multipliers)

    def duals(self, at: Evaluation, reported: dict[str, Any]) -> dict[str, Any]:
        if "sensitivities" in reported:
            return reported
        position, slopes = self.position(at.point), np.eye(1, self.form.elements)[0]
        for elements, multipliers in zip(self.kinds, reported.get("multipliers", ())):
            slopes[elements] = xp.to_host(multipliers) / abs(self._signed(position.u[-1]))
        return reported | self.report(at.point, position.weights(slopes))

    def certificate(self, point: Point) -> Certificate:
        """The bound is the program's own. It comes from the last solve, or if there was none, from a new one."""
        if self._bound is None and self._optimum is None:
            solve(self, progress=False)
        bound = -math.inf if self._bound is None else self._bound
        if self._optimum:
            bound = max(bound, lower_bound(*self._optimum))
        self._bound, self._optimum = bound, None
        at = self.position(point)
        # A point may break its constraints by a rounding error, and so lie just beyond the optimum.
        bound = min(bound, at.u[-1]) if self._violation(at) <= 1e-6 else bound
        reason = (
            "Weak duality: the dual weights balance to rounding, which is allowed for over the floating-point range."
            if bound > -math.inf
            else "No dual weights were found that balance, so only the cost's sign is known."
        )
        limit = abs(self._signed(bound))
        limit = max(limit, math.ulp(0)) if self.maximize else min(limit, np.finfo(float).max)
        return Certificate.between(abs(self._signed(at.u[-1])), limit, reason)

    def _violation(self, at: Position) -> float:
        logs, form = at.logarithms(), self.form
        return float(np.concatenate([logs[1 : form.first_part], abs(logs[form.first_equality :])]).max(initial=0))

    # For the interior-point method

    def position(self, point: Point) -> Position:
        return self.form.position(
            point if isinstance(point, dict) else {self.form.variables[0].name: point}, self.values
        )

    def _excess(self, at: Position, dtype: Any) -> Array:
        """By how much each coordinate is beyond what this type can hold."""
        form, info = self.form, np.finfo(dtype)
        low, high = math.log(info.tiny) + 1, math.log(info.max) - 1
        excess = np.zeros(len(at.u))
        excess[form.free] = at.u[form.free] - at.u[form.free].clip(low, high)
        for chart in at.charts:
            slot, n, logs = form.slots[chart.matrix], len(chart.L), np.log(xp.inner(chart.L, chart.L))
            excess[slot] = at.u[slot] - np.clip(at.u[slot], n * (low - logs.min()), n * (high - logs.max()))
        return excess

    def point_at(self, at: Position, like: Point) -> Point:
        form, like = self.form, trees.leaves(like)[0]
        u = at.u - self._excess(at, like.dtype)
        x, charts, arrays = xp.asarray(np.exp(u), like), iter(at.charts), []
        for s in form.variables:
            slot = form.slots[s]
            if isinstance(s, Matrix):
                L = next(charts).L * np.exp(u[slot] / 2 / s.order)
                arrays.append(SPD(s.order).nearest(xp.asarray(L @ L.T, like)))
            else:
                arrays.append(x[slot : slot + s.size].reshape(s.shape) if s.shape else x[slot])
        return self._point(arrays)

    def cost_at(self, at: Position, dtype: Any) -> float:
        if (at.charts or abs(at.u).max() > 80) and (excess := self._excess(at, dtype)).any():
            at = Position(self.form, at.offsets, at.u - excess, at.charts)
        if self.form.tiers:
            return self._signed(at.tight().u[-1])
        z = at.z[: at.layout.counts[0]]
        return self._signed(at.u[-1] + (largest := z.max()) + np.log(np.exp(z - largest).sum()))

    def overflow(self, at: Position, dtype: Any) -> str | None:
        found = [f"log {self._name(slot)} = {at.u[slot]:.7g}" for slot in np.flatnonzero(self._excess(at, dtype))[:9]]
        if abs(at.u[-1]) > 708:
            found.append(f"log cost = {-at.u[-1] if self.maximize else at.u[-1]:.10g}")
        return listed(found, ", ")

    def report(self, point: Point, weights: Array) -> dict[str, Any]:
        sums, sign = np.bincount(self.form.element, weights, self.form.elements), -1 if self.maximize else 1
        return {
            "violation": self._violation(self.position(point)),
            "multipliers": [
                sums[first : first + c.ratio.terms.size].reshape(c.ratio.shape)
                for first, c in zip(self.firsts, self.declared)
            ],
            "sensitivities": {name: sign * s for name, s in self.form.sensitivities(weights, self.values).items()},
        }

    def remember(self, at: Position, weights: Array) -> None:
        self._optimum = at, weights

    def _name(self, slot: Any) -> str:
        symbol = next(s for s in reversed(self.form.variables) if self.form.slots[s] <= slot)
        return symbol.label(slot - self.form.slots[symbol])

    def name_ray(self, direction: Array) -> str:
        free = self.form.free
        slots = free.start + np.flatnonzero(abs(direction[free]) > 1e-6 * abs(direction[free]).max())
        return listed((f"{self._name(i)} goes to {'infinity' if direction[i] > 0 else 0}" for i in slots), ", ")

    def name_rows(self, rows: Array) -> str:
        elements, form = np.unique(self.form.element[rows]), self.form
        elements = elements[(elements > 0) & (elements < form.first_part) | (elements >= form.first_equality)]
        order = np.argsort(self.firsts, kind="stable")
        owners = order[np.searchsorted(np.array(self.firsts)[order], elements, "right") - 1]
        names = (self.declared[i].name(i, element - self.firsts[i]) for i, element in sorted(zip(owners, elements)))
        return listed(names, ", ")


def _constraints(constraints: Any) -> tuple[Constraint, ...]:
    if isinstance(constraints, Constraint | Expression) or not isinstance(constraints, Iterable):
        constraints = [constraints]
    for i, constraint in enumerate(constraints := tuple(constraints)):
        if not isinstance(constraint, Constraint):
            raise TypeError(f"constraints[{i}] is {constraint!r:.60}, expected a comparison such as x + y <= 1.")
    return constraints

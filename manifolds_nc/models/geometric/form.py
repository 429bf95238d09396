"""Expressions compiled to one sparse matrix in log coordinates."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import scipy

from ...backend import Array, xp
from ...manifolds import SPD
from ...solvers.interior_point.layout import Layout
from ...solvers.interior_point.newton import LARGEST_DENSE
from .atoms import Atom, Batch, Chart, Matrix
from .position import Position, Tier, largest_parts
from .symbols import Largest, Parameter, Symbol, Variable, closure
from .terms import Terms, cancelled

ONE = Terms.constants(np.zeros(1))


def positive(value: Any, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """A copy of `value` in float64 on the host."""
    value = np.array(xp.to_host(value))
    if value.dtype.kind not in "fiu":
        raise TypeError(f"{name} is {value.tolist()!r:.60}, expected positive numbers.")
    if shape is not None and value.shape != shape:
        raise ValueError(f"{name} has shape {value.shape}, expected {shape}.")
    for bad in value[~((value > 0) & (value < np.inf))][:1]:
        raise ValueError(f"{name} holds {bad}, expected positive, finite numbers.")
    return value.astype(float)


class Form:
    """The elements of the objective, the inequalities, the maxima's parts and the equalities are numbered in turn.

    The coordinates are the matrices' charts, then the logarithms of the variables, determinants and maxima, and last
    that of the objective's bound. Parameters and atoms have slots after those.
    """

    def __init__(
        self,
        symbols: Iterable[Symbol],
        objective: Terms,
        inequalities: Sequence[Terms],
        equalities: Sequence[Terms] = (),
    ) -> None:
        self.symbols = everything = closure(symbols)
        self.variables = [s for s in everything if isinstance(s, Variable | Matrix)]
        self.matrices = [s for s in self.variables if isinstance(s, Matrix)]
        self.parameters = [s for s in everything if isinstance(s, Parameter)]
        self.derived = [
            (s, Form(s.inner, ONE, [s.parts])) for s in everything if isinstance(s, Largest) and not s.convex
        ]
        maxima = sorted((s for s in everything if isinstance(s, Largest) and s.convex), key=lambda s: s.depth)
        kinds: dict[Any, dict[Any, list[Atom]]] = {matrix: {} for matrix in self.matrices}
        for atom in (s for s in everything if isinstance(s, Atom)):
            kinds[atom.matrix].setdefault(atom.kind, []).append(atom)
        atoms = [atom for own in kinds.values() for kind in own.values() for atom in kind]
        self.batches = [[Batch(kind) for kind in own.values()] for own in kinds.values()]
        self._refuse_namesakes()

        self.curved = sum(matrix.dim for matrix in self.matrices)
        self.free = slice(self.curved, self.curved + sum(s.size for s in self.variables))
        self.size = self.free.stop + sum(s.size for s in maxima) + 1
        if self.curved and self.size > LARGEST_DENSE:
            raise ValueError(f"The program has {self.size} unknowns. With a matrix the limit is {LARGEST_DENSE}.")
        given = [*self.parameters, *(s for s, _ in self.derived)]
        self.slots = _slots(self.variables + maxima, self.curved) | _slots(given + atoms, self.size)
        self.first_atom = self.size + sum(s.size for s in given)

        joined = Terms.joined([objective, *inequalities, *(s.parts for s in maxima), *equalities])
        self.elements, self.first_equality = joined.size, joined.size - sum(terms.size for terms in equalities)
        self.first_part = self.first_equality - sum(s.parts.size for s in maxima)
        self.bounds = np.full(joined.size, -1)  # the coordinate that each element is divided by, if any
        self.bounds[0] = self.size - 1
        if maxima:
            self.bounds[self.first_part : self.first_equality] = np.concatenate(
                [self.slots[s] + s.owners for s in maxima]
            )
        self._compile(joined, atoms)
        self.tiers, start = [], self.first_part  # the maxima's rows, by depth
        for _, tier in groupby(maxima, key=lambda s: s.depth):
            stop = start + sum(s.parts.size for s in tier)
            self.tiers.append(Tier(self, slice(*np.searchsorted(self.element, [start, stop]))))
            start = stop

    def _refuse_namesakes(self) -> None:
        names = sorted(s.name for s in (*self.variables, *self.parameters))
        for name in (a for a, b in zip(names, names[1:]) if a == b):
            raise ValueError(f"Two variables or parameters are named {name!r}. Declare each once, under its own name.")

    def _compile(self, joined: Terms, atoms: list[Atom]) -> None:
        alive = np.flatnonzero(joined.logs > -np.inf)
        alive = alive[joined.element[alive].argsort(kind="stable")]
        self.element, self.logs = joined.element[alive], joined.logs[alive]  # of each row
        rank = np.full(len(joined.logs), -1)
        rank[alive] = np.arange(len(alive))
        firsts, slots = np.array([(s.first, self.slots[s]) for s in self.symbols], np.int64).reshape(-1, 2).T
        slot = joined.column + (slots - firsts)[np.searchsorted(firsts, joined.column, "right") - 1]
        row, power = rank[joined.term], joined.power

        def entries(start: int, stop: float) -> tuple[Array, Array, Array]:
            chosen = (slot >= start) & (slot < stop) & (row >= 0)
            return power[chosen], row[chosen], slot[chosen] - start

        bounded = np.flatnonzero(self.bounds[self.element] >= 0)
        linear = [entries(0, self.size), (-np.ones(len(bounded)), bounded, self.bounds[self.element[bounded]])]
        self.given = entries(self.size, self.first_atom)
        self.blocks, start = [], self.first_atom  # for each matrix: the rows that hold its atoms, and their powers
        for matrix in self.matrices:
            own = [atom for atom in atoms if atom.matrix is matrix]
            degrees = np.repeat([atom.degree for atom in own], np.array([atom.size for atom in own], int))
            powers, rows, columns = entries(start, start + len(degrees))
            start += len(degrees)
            linear.append((powers * degrees[columns], rows, np.full(len(rows), self.slots[matrix])))
            holders, rows = np.unique(rows, return_inverse=True)
            self.blocks.append((holders, _sparse([(powers, rows, columns)], (len(holders), len(degrees)))))
        self.linear = pattern = _sparse(linear, (len(alive), self.size))
        self.charts = [slice(*ends) for ends in _ends([matrix.dim for matrix in self.matrices])]
        if self.curved:
            for (rows, _), chart in zip(self.blocks, self.charts):
                columns = np.tile(np.arange(chart.start, chart.stop), len(rows))
                linear.append((np.ones(len(columns)), rows.repeat(chart.stop - chart.start), columns))
            pattern = _sparse(linear, pattern.shape)
            self.places = [
                np.flatnonzero((pattern.indices >= c.start) & (pattern.indices < c.stop)) for c in self.charts
            ]
        terms = self.element[: np.searchsorted(self.element, self.first_equality)]
        self.layout = Layout(pattern, np.cumsum(np.diff(terms, prepend=0) > 0), self.curved)
        self.group_elements = terms[self.layout.starts]

    def checked(self, point: Any) -> dict[str, Array]:
        if not isinstance(point, dict):
            raise TypeError(f"point is {point!r:.60}, expected a dict of values by name.")
        for missing in (s.name for s in self.variables if s.name not in point):
            raise ValueError(f"point has the keys {list(point)!r:.200}, expected {missing!r} among them.")
        return {
            s.name: SPD(s.order).as_point(point[s.name], f"point[{s.name!r}]")
            if isinstance(s, Matrix)
            else positive(point[s.name], f"point[{s.name!r}]", s.shape)
            for s in self.variables
        }

    def values(self, changed: dict[str, Any], before: dict[str, Array] | None = None) -> dict[str, Array]:
        """Every parameter's value."""
        values = dict(before or {s.name: s.value for s in self.parameters})
        for name, value in changed.items():
            if name not in values:
                raise ValueError(f"There is no parameter {name!r}; expected one of {list(values)!r:.200}.")
            values[name] = positive(value, name, values[name].shape)
        return values

    def position(self, point: dict[str, Array], values: dict[str, Array]) -> Position:
        """With the maxima and the objective's bound at their least."""
        given = [np.log(values[s.name]).ravel() for s in self.parameters]
        given += [largest_parts(s, form.position({}, values).logarithms()[1:])[0] for s, form in self.derived]
        powers, rows, columns = self.given
        offsets = self.logs + np.bincount(rows, powers * np.concatenate([[], *given])[columns], len(self.logs))
        u, charts, arrays = np.zeros(self.size), [], point | {matrix.name: 1.0 for matrix in self.matrices}
        u[self.free] = np.log(np.concatenate([[], *[np.ravel(xp.to_host(arrays[s.name])) for s in self.variables]]))
        for matrix, batches in zip(self.matrices, self.batches):
            L = xp.cholesky(xp.to_host(point[matrix.name]).astype(float))
            u[self.slots[matrix]] = logarithm = 2 * np.log(L.diagonal()).sum()
            charts.append(Chart(matrix, batches, L * np.exp(-logarithm / 2 / matrix.order)))
        return Position(self, offsets, u, charts).tight()

    def sensitivities(self, weights: Array, values: dict[str, Array]) -> dict[str, Array]:
        """The derivatives of weights · z by the parameters' logarithms."""
        powers, rows, columns = self.given
        slopes = np.bincount(columns, powers * weights[rows], self.first_atom - self.size).astype(float)
        found = {s.name: slopes[self.slots[s] - self.size :][: s.size].reshape(s.shape) for s in self.parameters}
        for s, form in self.derived:
            at = form.position({}, values)
            shares = largest_parts(s, at.logarithms()[1:])[1] * slopes[self.slots[s] - self.size + s.owners]
            for name, more in form.sensitivities(at.weights(np.append(0, shares)), values).items():
                found[name] += more
        return found


def _ends(sizes: list[int], start: int = 0) -> Iterable[tuple[int, int]]:
    for size in sizes:
        yield start, start + size
        start += size


def _slots(symbols: Sequence[Symbol], start: int) -> dict[Symbol, int]:
    return {symbol: ends[0] for symbol, ends in zip(symbols, _ends([s.size for s in symbols], start))}


def _sparse(entries: Sequence[tuple[Array, Array, Array]], shape: tuple[int, int]) -> Any:
    values, rows, columns = map(np.concatenate, zip(*entries))
    matrix = scipy.sparse.csr_array((values + 1j * abs(values), (rows, columns)), shape)  # two sums in one
    matrix.data = cancelled(matrix.data.real, matrix.data.imag, len(values))
    matrix.eliminate_zeros()
    return matrix

"""A program's cost and constraints with their gradients, for solvers other than the interior-point method."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...backend import Array, xp
from ...problem.constraints import Multipliers, Penalized
from ...problem.handwritten import Trusted


class Slopes(Trusted):
    """`function(logarithms)` gives a value, and its derivative by each element's logarithm. There is no Hessian."""

    def __init__(self, program: Any, like: Any, function: Callable[[Array], tuple[float, Array]]) -> None:
        super().__init__(like)
        self.program, self.function = program, function

    def evaluate(self, *arrays: Array) -> tuple[Any, ...]:
        at, form = self.program.position(self.build(arrays)), self.program.form
        value, slopes = self.function(at.logarithms())
        gradient, results = at.transposed @ at.weights(slopes), [value]
        charts = {chart.matrix: (chart, own) for chart, own in zip(at.charts, form.charts)}
        for symbol, x in zip(form.variables, arrays):
            slot = form.slots[symbol]
            if symbol in charts:
                chart, own = charts[symbol]
                whitened = symbol.symmetric(gradient[own]) + gradient[slot] * np.eye(symbol.order)
                results.append(xp.asarray(chart.inverse.T @ whitened @ chart.inverse / np.exp(at.u[slot] / len(x)), x))
            else:
                results.append(xp.asarray(gradient[slot : slot + symbol.size].reshape(symbol.shape), x) / x)
        return tuple(results)


class Lagrangian(Penalized):
    """The constraints are the logarithms of all inequalities in one array, and of all equalities in another."""

    def __init__(self, program: Any, cost: Slopes, like: Any, multipliers: Multipliers) -> None:
        def values(*arrays: Array) -> list[Array]:
            logs = program.position(cost.build(arrays)).logarithms()
            return [xp.asarray(logs[elements], arrays[0]) for elements in program.kinds]

        def penalty(logs: Array) -> tuple[float, Array]:
            total, slopes = 0.0, np.zeros(len(logs))
            for constraint, elements, multiplier, weight in zip(
                program.constraints,
                program.kinds,
                map(xp.to_host, multipliers.values),
                map(xp.to_host, multipliers.weights),
            ):
                t = np.maximum(logs[elements], -multiplier / weight) if constraint.one_sided else logs[elements]
                total, slopes[elements] = total + t @ (multiplier + 0.5 * weight * t), multiplier + weight * t
            return total, slopes

        self.cost, self.multipliers = cost, multipliers
        self.values: Any = values
        self.penalty: Any = Slopes(program, like, penalty)

    def _with(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(arrays)

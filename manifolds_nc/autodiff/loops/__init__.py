"""Turns operations on large arrays into compiled loops, which store only what is needed outside them.

A loop runs over an array's long axes, and has a variable for each entry along its short ones. It takes in elementwise
operations, sums, thin matrix products, and indexing by constants. `nests` says which those are, and `source` writes it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..algebra import Algebra
from ..codegen import schedule
from ..graph import Value
from ..tape import item
from .nests import COSTLY, Nest, nest_of, work_of

# In entries of an elementwise operation, about 0.4 ns each: loading numba, and compiling one statement.
_LOADING, _STATEMENT = 2e9, 1e7
_GAIN = 5  # the least work that a loop must do for each entry that it reads or stores


class Stretch(NamedTuple):
    """Operations in order. If they make a loop it has `nests`, and stores some of them."""

    values: list[Value]
    nests: list[Nest]
    stored: list[Value]


def break_even(graph: Algebra, outputs: Sequence[Any], calls: float) -> float:
    """The number of calls in which the array form does as much work as compiling would.

    Where `calls` is plainly too few it spares the planning, and returns some number between the two.
    """
    most = max(COSTLY.values()) * sum(value.size for value in graph.values)
    if calls * most < _LOADING / 2:
        return _LOADING / most
    stretches = list(_plan(graph, outputs, ()))
    nests = [nest for stretch in stretches for nest in stretch.nests]
    work = sum(nest.work for nest in nests)
    if work <= 2 * sum(work_of(value) for stretch in stretches if not stretch.nests for value in stretch.values):
        return math.inf  # loops could not halve the time
    return (_LOADING + _STATEMENT * sum(nest.width for nest in nests)) / work


def fuse(graph: Algebra, inputs: Sequence[Value], outputs: Sequence[Any], later: Sequence[Value] = ()) -> Any:
    """An equal program, but for rounding. Each loop is compiled when it is first called."""
    from .source import Loop

    new = Algebra()
    moved = {x: new.input(x.shape, x.dtype) for x in (*inputs, *later)}
    for values, nests, stored in _plan(graph, outputs, later):
        if nests:
            loop = Loop(nests, stored)
            results = new.call(loop.compiled(), [new.taken(x, moved) for x in loop.arguments], (), None)
            moved |= {x: new.call(item.fun, (results, i), x.shape, x.dtype) for i, x in enumerate(stored)}
        for value in () if nests else values:
            moved[value] = new.repeat(graph, value, [new.taken(x, moved) for x in value.args])
    return new, [moved[x] for x in inputs], [new.taken(x, moved) for x in outputs], [moved[x] for x in later]


def _plan(graph: Algebra, outputs: Sequence[Any], later: Sequence[Value]) -> Iterator[Stretch]:
    """Each operation joins the earliest loop of its lengths that can have all its operands."""
    steps, varying = schedule(graph, outputs, later)
    nests = {value: nest for value in steps if (nest := nest_of(graph, value))}
    # Indexing keeps a loop from vectorising, which is all that makes its exponentials quick.
    vectorised = {nest.loops for nest in nests.values() if nest.weight > 10}
    nests = {value: nest for value, nest in nests.items() if nest.indices is None or nest.loops not in vectorised}
    stage: dict[Value, int] = defaultdict(int)  # the number of loops that must end before a value can be begun
    home: dict[Value, Any] = {}
    groups: dict[Any, list[Value]] = defaultdict(list)
    for value in steps:
        nest = nests.get(value)
        kind = nest and (value in varying, nest.loops)
        inside = [x for x in (nest.streamed if nest else ()) if x in home and home[x][1] == kind and nests[x].streams]
        stage[value] = max((stage[x] + (x in home and x not in inside) for x in value.operands), default=0)
        if nest and (nest.work or any(stage[x] == stage[value] for x in inside)):
            home[value] = stage[value], kind
        groups[home.get(value, (stage[value], ()))].append(value)
    needed = {x for x in outputs if type(x) is Value}
    needed |= {x for value in steps for x in value.operands if home.get(x) != home.get(value)}
    for (_, kind), values in sorted(groups.items()):
        stored = [x for x in values if x in needed]
        traffic = {x for value in values for x in value.operands}.difference(values).union(stored)
        gains = kind and sum(nests[x].work for x in values) >= _GAIN * sum(x.size for x in traffic)
        yield Stretch(values, [nests[x] for x in values] if gains else [], stored)

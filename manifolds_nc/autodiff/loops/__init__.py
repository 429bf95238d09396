"""Turns operations on large arrays into compiled loops, which store only what is needed outside them.

A loop runs over an array's long axes, and has a variable for each entry along its short ones. It takes in elementwise
operations, sums, thin matrix products, and indexing by constants. `nests` says which those are, and `source` writes it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..algebra import Algebra
from ..codegen import schedule
from ..graph import Value
from ..tape import item
from .nests import Nest, nest_of

# In entries of an elementwise operation, about 0.4 ns each: loading numba, and compiling one statement.
_LOADING, _STATEMENT = 2e9, 1e7
_LEAST = 4  # the work for each entry below which a loop gains nothing


def break_even(graph: Algebra, outputs: Sequence[Any]) -> float:
    """The number of calls in which the array form does as much work as compiling would."""
    nests = [nest for value in schedule(graph, outputs, ())[0] if (nest := nest_of(graph, value))]
    work = sum(nest.work for nest in nests)
    return (_LOADING + _STATEMENT * sum(nest.width for nest in nests)) / work if work else float("inf")


def fuse(graph: Algebra, inputs: Sequence[Value], outputs: Sequence[Any], later: Sequence[Value] = ()) -> Any:
    """An equal program, but for rounding. Each loop is compiled when it is first called."""
    from .source import Loop

    steps, varying = schedule(graph, outputs, later)
    nests: dict[Value, Nest] = {}
    stage: dict[Value, int] = defaultdict(int)  # the number of loops that must end before a value can be begun
    home: dict[Value, Any] = {}
    groups: dict[Any, list[Value]] = defaultdict(list)
    for value in steps:
        nest = nest_of(graph, value)
        kind = nest and (value in varying, nest.loops)
        inside = [x for x in (nest.streamed if nest else ()) if x in home and home[x][2] == kind and nests[x].streams]
        stage[value] = max((stage[x] + (x in home and x not in inside) for x in value.operands), default=0)
        if nest and (nest.work or any(stage[x] == stage[value] for x in inside)):
            nests[value], home[value] = nest, (stage[value], 1, kind)
        groups[home.get(value, (stage[value], 0))].append(value)
    needed = {x for x in outputs if type(x) is Value}
    needed |= {x for value in steps for x in value.operands if home.get(x) != home.get(value)}

    new = Algebra()
    moved = {x: new.input(x.shape, x.dtype) for x in (*inputs, *later)}
    for place, values in sorted(groups.items()):
        if place[1] and sum(nests[x].work for x in values) >= _LEAST * max(nests[x].size for x in values):
            loop = Loop([nests[x] for x in values], [x for x in values if x in needed])
            results = new.call(loop.compiled(), [new.taken(x, moved) for x in loop.arguments], (), None)
            moved |= {x: new.call(item.fun, (results, i), x.shape, x.dtype) for i, x in enumerate(loop.stored)}
        else:
            for value in values:
                moved[value] = new.repeat(graph, value, [new.taken(x, moved) for x in value.args])
    return new, [moved[x] for x in inputs], [new.taken(x, moved) for x in outputs], [moved[x] for x in later]

"""Turns a graph into a Python function. No text of the user's enters the source: every constant is bound by name."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import kernels
from .graph import Graph, Value
from .tape import getitem, item

# Operators and methods skip NumPy's dispatch, which is most of the time on small arrays and nearly all on scalars.
_TEMPLATES = {
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    np.divide: "{} / {}",
    np.matmul: "{} @ {}",
    np.vdot: "{}.ravel().dot({}.ravel())",
    np.square: "{0} * {0}",
    kernels.scale: "{} * {}",
    kernels.reshape: "{}.reshape({})",
    kernels.transpose: "{}.transpose({})",
    getitem.fun: "{}[{}]",
    item.fun: "{}[{}]",
}
# From this many entries a temporary gets a lasting buffer: fresh ones cost a page fault every 4 kB.
_BUFFERED = 4096


def schedule(graph: Graph, outputs: Sequence[Any], later: Sequence[Value]) -> tuple[list[Value], set[Value]]:
    """The operations that the outputs need, in order, and the values that depend on the `later` inputs."""
    needed, varying, steps = {x for x in outputs if type(x) is Value}, set(later), []
    for value in reversed(graph.values):
        if value.function and value in needed:
            needed.update(value.operands)
            steps.append(value)
    steps.reverse()
    for value in steps if later else ():
        if not varying.isdisjoint(value.operands):
            varying.add(value)
    return steps, varying


def compile_graph(
    graph: Graph,
    inputs: Sequence[Value],
    outputs: Sequence[Any],
    later: Sequence[Value] = (),
    buffered: bool = True,
    forms: Mapping[Any, Any] = {},
) -> Callable[..., Any]:
    """A function from `inputs` to the tuple of `outputs`. If `buffered`, large temporaries reuse NumPy arrays.

    With `later` inputs it does the work that they do not affect, and returns a function of them that does the rest.
    `forms` are called in place of the functions that are their keys.
    """
    steps, varying = schedule(graph, outputs, later)
    writer = _Writer(buffered)
    lines = [f"def first({', '.join(map(writer.name, inputs))}):"]
    result = f"return ({''.join(writer.name(x) + ', ' for x in outputs)})"
    if later:
        rest = [value for value in steps if value in varying]
        shared = [x for value in rest for x in value.operands]
        lines += writer.block([value for value in steps if value not in varying], [*shared, *outputs], " ")
        lines += [f" def second({', '.join(map(writer.name, later))}):", *writer.block(rest, outputs, "  ")]
        lines += [f"  {result}", " return second"]
    else:
        lines += [*writer.block(steps, outputs, " "), f" {result}"]
    writer.namespace |= {writer.name(function): form for function, form in forms.items()}
    exec("\n".join(lines), writer.namespace)
    return writer.namespace.pop("first")


def _writes_out(value: Value) -> bool:
    own = value.function in (kernels.scale, kernels.broadcast, kernels.take)
    return (own or type(value.function) is np.ufunc) and not value.kwargs and value.dtype is not None


def _template(value: Value) -> str:
    operands = value.operands
    if value.function is np.matmul and len(operands) == 2 and all(x.ndim <= 2 for x in operands):
        return "{}.dot({})" if operands[0].size < _BUFFERED else "{} @ {}"
    if value.function is np.vdot and operands[0].ndim == 1:
        return "{}.dot({})"
    return _TEMPLATES[value.function]


class _Writer:
    def __init__(self, buffered: bool) -> None:
        self.buffered = buffered
        self.namespace: dict[str, Any] = {}

    def name(self, x: Any) -> str:
        if type(x) is Value:
            if x.constant is None:
                return f"v{x.number}"
            x = x.constant
        name = f"c{id(x)}"
        self.namespace[name] = x
        return name

    def block(self, steps: list[Value], kept: Sequence[Any], indent: str) -> list[str]:
        """Lines that compute `steps`. The memory of all but the `kept` values is reused or freed after its last use."""
        if all(value.size < _BUFFERED for value in steps):
            return [f"{indent}v{value.number} = {self._expression(value)}" for value in steps]
        # Any operation that does not write a result of its own may return a view, which keeps its operands in use.
        end = {value: i for i, value in enumerate(steps)} | {x: len(steps) for x in kept if type(x) is Value}
        for i, value in reversed(list(enumerate(steps))):
            view = not _writes_out(value) and not getattr(value.function, "fresh", value.function is np.vdot)
            view &= self.buffered  # else counting references keeps a view's base alive
            for x in value.operands:
                if x in end:
                    end[x] = max(end[x], end[value] if view else i)
        ending, spare, lines = defaultdict(list), defaultdict(list), []
        buffers: dict[Value, np.ndarray] = {}
        for value in steps:
            ending[end[value]].append(value)
        for i, value in enumerate(steps):
            finished = [x for x in ending[i] if x in buffers]
            # An elementwise operation may overwrite its own operand, and is quickest that way.
            early = [x for x in finished if x in value.operands] if kernels.is_elementwise(value.function) else []
            for x in early:
                spare[x.size, x.dtype].append(buffers.pop(x))
            out = None
            if self.buffered and value.size >= _BUFFERED and _writes_out(value) and end[value] < len(steps):
                pool: list[np.ndarray] = spare[value.size, value.dtype]
                out = buffers[value] = (pool.pop() if pool else np.empty(value.size, value.dtype)).reshape(value.shape)
            lines.append(f"{indent}v{value.number} = {self._expression(value, out)}")
            for x in ending[i]:
                if x in buffers:
                    spare[x.size, x.dtype].append(buffers.pop(x))
                elif x.size >= _BUFFERED:
                    lines.append(f"{indent}del v{x.number}")
        return lines

    def _expression(self, value: Value, out: np.ndarray | None = None) -> str:
        words = list(map(self.name, value.args))
        if out is not None:
            words.append(f"out={self.name(out)}")
        elif value.kwargs:
            words.append(f"**{self.name(value.kwargs)}")
        elif value.function in _TEMPLATES and (value.dtype is None or value.dtype.kind == "f"):
            return _template(value).format(*words)
        return f"{self.name(value.function)}({', '.join(words)})"

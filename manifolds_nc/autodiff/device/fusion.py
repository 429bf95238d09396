"""Runs of elementwise operations as single CUDA kernels, which save a launch and a trip through memory each."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...backend import cuda
from .. import kernels
from ..arithmetic import is_number
from ..graph import Value

_LONGEST = 24  # operations in a kernel, whose arguments must fit in 4 kB
_TYPES = {"float64": "double", "float32": "float", "bool": "bool"}
_SAME = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil"
_COMPARISONS = {np.greater: ">", np.greater_equal: ">=", np.less: "<", np.less_equal: "<=", np.equal: "=="}
_SOURCES: dict[Any, str] = {
    **{getattr(np, name): name + "({})" for name in _SAME.split()},
    **{getattr(np, "arc" + name): f"a{name}({{}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{function: f"{{}} {sign} {{}}" for function, sign in _COMPARISONS.items()},
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    kernels.scale: "{} * {}",
    np.divide: "{} / {}",
    np.negative: "-{}",
    np.square: "{0} * {0}",
    np.reciprocal: "1 / {}",
    np.absolute: "fabs({})",
    np.power: "pow({}, {})",
    np.arctan2: "atan2({}, {})",
    np.maximum: "choose(({0} > {1}) | ({0} != {0}), {0}, {1})",  # NaN wins, as in NumPy
    np.minimum: "choose(({0} < {1}) | ({0} != {0}), {0}, {1})",
    np.where: "choose({}, {}, {})",
}
PREAMBLE = "template <class T> __device__ T choose(bool first, T a, T b) { return first ? a : b; }"


def _working_dtype(value: Value) -> Any:
    if value.function in _COMPARISONS:
        return np.result_type(*(x.dtype if type(x) is Value else x for x in value.args))
    return value.dtype


def _fusible(value: Value) -> bool:
    if value.function not in _SOURCES or value.kwargs or not value.size:
        return False
    plain = all(x.dtype.name in _TYPES if type(x) is Value else is_number(x) for x in value.args)
    return plain and _working_dtype(value).char in "fd"


def runs(steps: Sequence[Value], kept: Collection[Value]) -> dict[Value, list[Value]]:
    """Each run in order, by its last operation, whose result alone is stored. `kept` values must be stored."""
    found: dict[Value, list[Value]] = {}
    readers: dict[Value, set[Value]] = {}
    for value in reversed(steps):
        last = value
        if _fusible(value):
            reader, *others = readers.get(value) or {value}
            fits = reader in found and not others and value not in kept and len(found[reader]) < _LONGEST
            last = reader if fits and (value.shape == reader.shape or not value.shape) else value
            found.setdefault(last, []).insert(0, value)
        for x in value.operands:
            readers.setdefault(x, set()).add(last)
    return {last: run for last, run in found.items() if len(run) > 1}


def fuse(run: Sequence[Value]) -> tuple[Callable[..., Any], list[Any]]:
    """A kernel and its arguments. Numbers are arguments too, so that a change in one compiles nothing."""
    names: dict[Any, str] = {}
    arguments: list[Any] = []
    lines: list[str] = []
    for value in run:
        dtype, words = _working_dtype(value), []
        for position, x in enumerate(value.args):
            key = x if type(x) is Value else (value, position)
            if key not in names:
                names[key] = f"a{len(arguments)}"
                arguments.append(x if type(x) is Value else dtype.type(x))
            condition = value.function is np.where and not position
            words.append(f"{'bool' if condition else _TYPES[dtype.name]}({names[key]})")
        names[value] = f"t{len(lines)}"
        lines.append(f"{_TYPES[value.dtype.name]} {names[value]} = {_SOURCES[value.function].format(*words)};")
    inputs = ", ".join(f"{x.dtype.name} a{i}" for i, x in enumerate(arguments))
    source = "\n".join([*lines, f"result = {names[run[-1]]};"])
    return _kernel(cuda.cupy(), inputs, f"{run[-1].dtype.name} result", source), arguments


@lru_cache(4096)
def _kernel(cupy: Any, inputs: str, output: str, source: str) -> Callable[..., Any]:
    return cupy.ElementwiseKernel(inputs, output, source, "manifolds_nc_fused", preamble=PREAMBLE)

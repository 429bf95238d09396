"""The reverse pass over a tape. It runs autograd's rules on recording boxes, so it extends the same tape."""

from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import primitive_vjps
from autograd.numpy.numpy_vjps import unbroadcast

from .boxes import RecordingBox
from .primitives import scatter
from .tape import Operation, Tape, getitem, item, where


def pull_back(
    tape: Tape,
    outputs: Sequence[Any],
    seeds: Sequence[Any],
    inputs: Sequence[Any],
    watch: Callable[[Operation, Any], None] | None = None,
) -> list[Any]:
    """The sum of seeds times the outputs' derivatives, for each input. `watch` sees what each rule gives."""
    sums: dict[Operation, Any] = {}
    reads: dict[Operation, list[Any]] = {}  # index, adjoint, index, adjoint, ...

    def add(operation: Operation, term: Any) -> None:
        sums[operation] = sums[operation] + term if operation in sums else term

    def adjoint(operation: Operation) -> Any:
        if operation in reads:
            add(operation, scatter(np.shape(operation.value), np.result_type(operation.value), *reads.pop(operation)))
        return sums.pop(operation, None)

    boxed = tape.boxed
    for output, seed in zip(outputs, seeds):
        if isinstance(output, RecordingBox) and output._node.active:
            add(output._node, seed)
    for operation in tape.operations[::-1]:
        function, args = operation.function, operation.args
        if function is None or (g := adjoint(operation)) is None:
            continue
        if function is item:
            parts = sums.setdefault(args[0], [np.zeros_like(part) for part in args[0].value])
            parts[args[1]] = g if _is_zero(parts[args[1]]) else parts[args[1]] + g
            continue
        if function is getitem:
            reads.setdefault(args[0], []).extend([boxed(args[1]), g])
            continue
        call = (operation.active, boxed(operation), tuple(map(boxed, args)), operation.kwargs)
        rule = (function in _RULES and _RULES[function](*call)) or primitive_vjps[function](*call)
        try:
            terms = list(rule(g))
        except np.linalg.LinAlgError:
            if watch:
                watch(operation, np.float64("nan"))
            raise
        for position, term in zip(operation.active, terms):
            if not _is_zero(term):
                add(args[position], _fit(term, args[position].value))
                if watch:
                    watch(operation, term)
    totals = [adjoint(box._node) for box in inputs]
    return [np.zeros_like(box.raw) if total is None else total for box, total in zip(inputs, totals)]


def _is_zero(term: Any) -> bool:
    return not isinstance(term, RecordingBox) and not (term if isinstance(term, float) else np.any(term))


def _fit(term: Any, value: Any) -> Any:
    """`term` with the shape and precision of `value`. Some rules leave it broadcast, or widen float32."""
    raw = term.raw if isinstance(term, RecordingBox) else term
    if getattr(raw, "shape", ()) != getattr(value, "shape", ()) and np.shape(raw) != np.shape(value):
        term = unbroadcast(term, anp.metadata(value))
    if getattr(value, "dtype", None) == np.float32 and np.result_type(raw) == np.float64:
        term = term.astype(np.float32)
    return term


# These stand in for rules of autograd's that look at values, leave float32 or are slow. Each gives the same
# numbers, or returns None where it does not apply.


def _eigh(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    (values, vectors), lower = result, (args[1] if len(args) > 1 else kwargs.get("UPLO", "L")) == "L"
    identity = np.eye(vectors.shape[-1], dtype=vectors.dtype)

    def rule(g: Any) -> Any:
        inner = identity * g[0][..., None, :]
        if not _is_zero(g[1]):
            coupling = anp.swapaxes(vectors, -1, -2) @ g[1] * (1 - identity)
            gaps = values[..., None, :] - values[..., :, None]
            inner = inner + coupling / where((gaps == 0) & (coupling == 0), 1, gaps)
        full = vectors @ inner @ anp.swapaxes(vectors, -1, -2)
        # eigh reads one triangle alone.
        read = np.tri(len(identity), dtype=identity.dtype) - identity / 2
        return [(full + anp.swapaxes(full, -1, -2)) * (read if lower else read.T)]

    return None if anp.iscomplexobj(vectors) else rule


def _sort(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    return (lambda g: [scatter(result.shape, result.dtype, anp.argsort(args[0]), g)]) if result.ndim == 1 else None


def _power(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    x, p = args
    return (lambda g: [g * p * (x if p == 2 else x ** (p - 1))]) if type(p) in (int, float) and p else None


def _for_reals(*terms: Callable[..., Any]) -> Callable[..., Any]:
    """The rule whose term for each argument is a function of the adjoint, the result and the arguments."""

    def rule(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
        plain = not kwargs and len(args) == len(terms) and np.result_type(result.raw).kind == "f"
        return (lambda g: [terms[i](g, result, *args) for i in positions]) if plain else None

    return rule


def _matmul(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    a, b = args[:2]
    if kwargs or not getattr(a, "ndim", 0) == 2 == getattr(b, "ndim", 0) or result.raw.dtype.kind != "f":
        return None
    return lambda g: [a.T @ g if i else g @ b.T for i in positions]


def _where(positions: Any, result: Any, args: Any, kwargs: Any) -> Any:
    return lambda g: [(0.0, where(args[0], g, 0), where(args[0], 0, g))[i] for i in positions]


_DIVIDE = _for_reals(lambda g, _, x, y: g / y, lambda g, ratio, x, y: g * ratio / y * -1)
_RULES = {
    anp.add: _for_reals(lambda g, *_: g, lambda g, *_: g),
    anp.subtract: _for_reals(lambda g, *_: g, lambda g, *_: g * -1),
    anp.multiply: _for_reals(lambda g, _, x, y: g * y, lambda g, _, x, y: g * x),
    anp.divide: _DIVIDE,
    anp.true_divide: _DIVIDE,
    anp.sqrt: _for_reals(lambda g, root, x: g * 0.5 / root),
    anp.cosh: _for_reals(lambda g, cosh, x: g * cosh * anp.tanh(x)),  # sinh is slow
    anp.matmul: _matmul,
    anp.linalg.eigh: _eigh,
    anp.sort: _sort,
    anp.power: _power,
    where: _where,
}

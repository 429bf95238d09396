"""The stand-ins for arrays that a cost sees, and the care that autograd's global state needs."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import SparseObject, VSpace, primitive_vjps
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.tracer import Box, getval, trace_stack

from ..backend import is_operator
from ..backend.shadow import Shadow
from .primitives import norm, norm_rule, pick, sparse_product

_lock = threading.RLock()

_SCALARS = [float, complex, int, bool, *{np.dtype(code).type for code in "?bhilqBHILQefdgFDG"}]
_RESULTS = [kind for kind in Box.type_mappings if issubclass(kind, tuple | list)]
_BOXED = [np.ndarray, Shadow, SparseObject, *_SCALARS, *_RESULTS]

_PLAIN = {int, float, np.float64, np.float32, np.ndarray}
# What autograd unwraps boxes for without looking at their values.
_HARMLESS = {"shape", "ndim", "iscomplexobj", "result_type", "metadata", "parse_einsum_input", "isinstance", "type"}


@contextmanager
def tracing(make_box: Callable[[Any, int, Any], Any] | None = None) -> Iterator[int]:
    """Use autograd alone, and leave its state as it was, also after an exception. Yields a fresh trace level.

    Meanwhile `make_box(value, level, node)` wraps results in this thread, unless it returns None, and `norm`
    has a corrected rule.
    """
    with _lock:
        top, mappings, thread = trace_stack.top, Box.type_mappings, threading.get_ident()
        usual, usual_rule = dict(mappings), primitive_vjps[norm]

        def choose(value: Any, level: int, node: Any) -> Any:
            box = make_box(value, level, node) if make_box and threading.get_ident() == thread else None
            return usual[type(value)](value, level, node) if box is None else box

        try:
            if make_box:
                mappings.update(dict.fromkeys(_BOXED, choose))
            primitive_vjps[norm] = lambda *call: (norm_rule if threading.get_ident() == thread else usual_rule)(*call)
            trace_stack.top += 1
            yield trace_stack.top
        finally:
            trace_stack.top, primitive_vjps[norm] = top, usual_rule
            for kind in _BOXED if make_box else ():
                if kind in usual:
                    mappings[kind] = usual[kind]
                else:
                    mappings.pop(kind, None)


class SparseAwareBox(ArrayBox):
    """autograd's box, which can also be multiplied with sparse matrices by `@`."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        # SciPy hands a product over to the other operand if that converts to a single object. Anyone else gets what
        # NumPy makes of autograd's own box: an array of boxed entries.
        whole = not self.ndim or sys._getframe(1).f_globals.get("__name__", "").startswith("scipy.sparse")
        entries = np.empty(() if whole else self.shape, object)
        for index in np.ndindex(entries.shape):
            entries[index] = self[index] if index else self
        return entries

    def __matmul__(self, other: Any) -> Any:
        return sparse_product(other.T, self.T).T if is_operator(other) else anp.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return sparse_product(other, self) if is_operator(other) else anp.matmul(other, self)

    def __rmul__(self, other: Any) -> Any:
        # For SciPy's matrix classes, unlike its array classes, `*` is the matrix product.
        product = hasattr(other, "getformat") and self.ndim
        return sparse_product(other, self) if product else anp.multiply(other, self)


def _recorded(function: Any, inherited: Any, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """An operator that records plain operands itself, in half the time that autograd's dispatch takes."""

    def apply(self: Any, other: Any) -> Any:
        boxed = type(other) is RecordingBox and other._trace == self._trace
        if not (boxed or type(other) in _PLAIN) or trace_stack.top != self._trace:
            return inherited(self, other)
        raws, nodes = (self.raw, other.raw if boxed else other), (self._node, other._node) if boxed else (self._node,)
        if reflected:
            raws, nodes = raws[::-1], nodes[::-1]
        positions = (0, 1) if boxed else (int(reflected),)
        return type(self._node)(function.fun(*raws), function, raws, {}, positions, nodes).box(self._trace)

    return apply


class RecordingBox(SparseAwareBox):
    """A box that tells its tape whenever its value gets out, since the recording then holds at this point alone."""

    __slots__ = ("raw",)

    def __init__(self, value: Any, level: int, node: Any) -> None:
        self.raw, self._trace, self._node = value, level, node  # type: ignore[misc]

    @property
    def _value(self) -> Any:
        frame = sys._getframe(1)
        if frame.f_code is getval.__code__:
            if not _unwraps_harmlessly(frame):
                self._node.tape.refuse("it reads a value with getval")
        elif frame.f_globals.get("__package__") not in ("autograd", "autograd.numpy"):
            self._node.tape.refuse("it reads a box's _value")
        return self.raw

    shape = property(lambda self: getattr(self.raw, "shape", ()))
    ndim = property(lambda self: len(self.shape))
    __add__, __radd__ = _recorded(anp.add, ArrayBox.__add__), _recorded(anp.add, ArrayBox.__radd__, True)
    __sub__, __rsub__ = _recorded(anp.subtract, ArrayBox.__sub__), _recorded(anp.subtract, ArrayBox.__rsub__, True)
    __mul__, __rmul__ = (
        _recorded(anp.multiply, ArrayBox.__mul__),
        _recorded(anp.multiply, SparseAwareBox.__rmul__, True),
    )
    __truediv__, __pow__ = _recorded(anp.true_divide, ArrayBox.__truediv__), _recorded(anp.power, ArrayBox.__pow__)
    __matmul__ = _recorded(anp.matmul, SparseAwareBox.__matmul__)

    def __getitem__(self, index: Any) -> Any:
        varies = type(index) is tuple and any(isinstance(part, RecordingBox) for part in index)
        return pick(self, *index) if varies else ArrayBox.__getitem__(self, index)

    def __bool__(self) -> bool:
        self._node.tape.refuse("it branches on a value (if, while, and, or, min or max)")
        return bool(self.raw)


class DiscreteBox(RecordingBox):
    """The result of a comparison, `argmax`, `floor` or the like, which under plain autograd is a plain array."""

    __slots__ = ()

    def _plain(self) -> Any:
        self._node.tape.refuse("it uses a computed value, or one of the data, as a plain number, array or index")
        return self.raw

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._plain(), dtype)

    def __index__(self) -> int:
        return self._plain().__index__()

    def __float__(self) -> float:
        return float(self._plain())

    def __hash__(self) -> int:
        return hash(self._plain())

    def __str__(self) -> str:
        return str(self._plain())

    def dot(self, other: Any) -> Any:
        return anp.dot(self, other)

    def copy(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return anp.invert(self)

    def __and__(self, other: Any) -> Any:
        return anp.bitwise_and(self, other)

    def __or__(self, other: Any) -> Any:
        return anp.bitwise_or(self, other)

    __rand__, __ror__ = __and__, __or__


def _unwraps_harmlessly(frame: FrameType) -> bool:
    while frame.f_code is getval.__code__ and frame.f_back:
        frame = frame.f_back
    if frame.f_globals.get("__package__") != "autograd":
        return False
    function = frame.f_locals.get("f_raw")
    return frame.f_code.co_name == "vspace" or getattr(function, "__name__", None) in _HARMLESS


for _kind in (SparseAwareBox, RecordingBox, DiscreteBox):
    Box.types.add(_kind)
    Box.type_mappings[_kind] = ArrayBox if _kind is not SparseAwareBox else _kind
VSpace.register(Shadow, VSpace.mappings[np.ndarray])

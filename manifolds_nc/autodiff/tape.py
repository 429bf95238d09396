"""The list of operations that a function performs, and the reasons why such a list may hold at one point only."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import SparseObject, VSpace, primitive_vjps, sparse_add
from autograd.extend import VJPNode
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vjps import untake
from autograd.tracer import Node, isbox, notrace_primitives, primitive

from ..backend import Array
from ..backend.shadow import Refusal, shadow
from .boxes import DiscreteBox, RecordingBox
from .expansions import expansion_of
from .primitives import pick, scatter, sparse_product, unpick

getitem = ArrayBox.__getitem__
where = getattr(anp, "_original_where", anp.where)  # the primitive, which newer releases wrap

_SHAPE_ONLY = {anp.size, anp.isscalar, anp.zeros_like, anp.ones_like, anp.empty_like}
_SHAPE_VARIES = {anp.nonzero, anp.flatnonzero, anp.argwhere, anp.real_if_close, anp.linalg.eig}
# Operations whose later arguments may be integers that vary. Elsewhere such an integer is a size, an axis or a count.
_TAKES_INTEGERS = {getitem, pick, unpick, where, scatter, sparse_product, anp.dot, anp.einsum, anp.concatenate_args}
_FOR_DATA = {anp.asarray, anp.cov, anp.corrcoef, anp.linalg.eigvalsh, anp.linalg.matrix_power}  # of fixed shape
_SEVERAL = (tuple, list)
_NO_DERIVATIVE = notrace_primitives[VJPNode]
# Constants up to this size are copied, so that a later change in place is seen exactly. Larger ones are shared with
# the caller, and a change shows in the cost's value.
COPIED = 1 << 14


@primitive
def item(results: Sequence[Array], index: int) -> Array:
    return results[index]


class Operation(Node):
    """One call. In `args`, an argument that depends on the inputs is the operation that made it."""

    __slots__ = ("tape", "number", "function", "args", "kwargs", "value", "active")
    tape: "Tape"
    number: int
    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    value: Any
    active: tuple[int, ...]  # the positions of the arguments through which derivatives flow

    def __init__(self, value: Any, function: Any, args: Any, kwargs: Any, positions: Any, parents: Any) -> None:
        if len(parents) == len(args):
            args = list(parents)
        else:
            known = dict(zip(positions, parents))
            args = [known.get(i) or _snapshot(arg) for i, arg in enumerate(args)]
        tape = parents[0].tape
        if function in _ACCUMULATORS:
            function, args = _ACCUMULATORS[function](tape, *args)
            positions = [i for i, arg in enumerate(args) if type(arg) is Operation]
        flows = () if function in _NO_DERIVATIVE else tuple([i for i in positions if args[i].active])
        self.initialize_root(tape, value, flows, function, args, kwargs and _snapshot(kwargs))
        if type(getattr(function, "fun", None)) is not np.ufunc or kwargs:
            self._check_shape_is_fixed(positions)

    def initialize_root(
        self, tape: "Tape", value: Any, active: Any, function: Any = None, args: Any = (), kwargs: Any = None
    ) -> None:
        self.tape, self.number, self.value, self.active = tape, len(tape.operations), value, active
        self.function, self.args, self.kwargs = function, args, kwargs or {}
        tape.operations.append(self)

    @property
    def name(self) -> str:
        return self.function.__name__.strip("_").removeprefix("primitive_")

    def _check_shape_is_fixed(self, positions: Sequence[int]) -> None:
        function, args = self.function, self.args
        if self.kwargs.get("out") is not None:
            self.tape.refuse(f"{self.name} writes into an array")
        known = function in primitive_vjps or function in _NO_DERIVATIVE or is_ours(function)
        known |= function in _FOR_DATA and not self.active
        varies = function in _SHAPE_VARIES or (function is where and len(args) == 1)
        for i in positions:
            if not args[i].active and not isinstance(args[i].value, tuple | list):
                kind = np.result_type(args[i].value).kind
                varies |= kind == "b" and function in (getitem, pick) and i > 0
                varies |= kind in "iu" and (i > 0 or function is anp.full) and function not in _TAKES_INTEGERS
        if not known:
            self.tape.refuse(f"it uses {self.name}, which has no derivative")
        if varies:
            self.tape.refuse(f"the shape of the result of {self.name} may depend on the values in its arguments")

    def box(self, level: int) -> Any:
        """The result as the cost sees it."""
        value = self.value
        if self.function in _SHAPE_ONLY:
            return value
        if isinstance(value, _SEVERAL):
            boxes = [Operation(part, item, (None, i), {}, (0,), (self,)).box(level) for i, part in enumerate(value)]
            return getattr(type(value), "_make", type(value))(boxes)
        if type(value) is SparseObject:
            self.value = value = value.mut_add(value.vs.zeros())
        if self.tape.shadows:
            self.value = value = shadow(value)
        return (RecordingBox if self.active else DiscreteBox)(value, level, self)


def _sum_of_gradients(tape: "Tape", space: Any, total: Any, term: Any) -> tuple[Any, list[Any]]:
    if isinstance(total, np.ndarray) or not hasattr(space, "dtype"):
        tape.refuse("it takes a derivative that autograd accumulates in place")
    return anp.add, [0.0 if total is None else total, term]


# A cost that takes derivatives itself runs autograd's accumulators, which work in place. These are their pure forms.
_ACCUMULATORS: dict[Any, Callable[..., tuple[Any, list[Any]]]] = {
    VSpace.add: _sum_of_gradients,
    VSpace.mut_add: _sum_of_gradients,
    sparse_add: _sum_of_gradients,
    untake: lambda tape, value, index, space: (scatter, [space.shape, space.dtype, index, value]),
}


class Tape:
    """The operations performed on its inputs, in order. `refusal` says why they cannot be replayed, if so.

    With `shadows` it sees shapes alone, and raises a refusal at once.
    """

    def __init__(self, level: int, shadows: bool = False) -> None:
        self.level, self.shadows = level, shadows
        self.operations: list[Operation] = []
        self.refusal: str | None = None

    def input(self, value: Array, active: bool = True) -> Any:
        return Operation.new_root(self, value, (0,) if active else ()).box(self.level)

    def constant(self, array: Array) -> Any:
        """For an array on the GPU, which cannot meet shadows itself."""
        return Operation.new_root(self, array, (), None, [array]).box(self.level)

    def boxed(self, x: Any) -> Any:
        """An operation's argument as the cost saw it."""
        if type(x) is not Operation:
            return x
        if isinstance(x.value, _SEVERAL):
            return x.box(self.level)
        return (RecordingBox if x.active else DiscreteBox)(x.value, self.level, x)

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason
        if self.shadows:
            raise Refusal(reason)

    def forget_values(self) -> None:
        for operation in self.operations:
            operation.value = None


def is_ours(function: Any) -> bool:
    """Such a primitive's shape follows from those of its arguments, and it runs on either kind of array."""
    return (getattr(getattr(function, "fun", function), "__module__", None) or "").startswith("manifolds_nc.")


def make_box(value: Any, level: int, node: Any) -> Any:
    if type(node) is not Operation:
        return None
    expand = node.active and node.function and expansion_of(node.function)
    parts = expand(*map(node.tape.boxed, node.args), **node.kwargs) if expand else None
    return node.box(level) if parts is None else parts


def unbox(x: Any) -> Any:
    """The operation behind a recording box. A constant stays as it is."""
    return x._node if isinstance(x, RecordingBox) else x


def _snapshot(x: Any) -> Any:
    kind = type(x)
    if kind is np.ndarray:
        return x.copy("K") if x.size <= COPIED else x
    if kind is tuple or kind is list:
        return kind([_snapshot(part) for part in x])
    return {key: _snapshot(part) for key, part in x.items()} if kind is dict else x


def same(a: Any, b: Any) -> bool:
    """Whether two recordings pass the same thing: corresponding operations, or equal constants."""
    kind = type(a)
    if a is b or kind is not type(b) or isbox(a):
        return a is b
    if kind is Operation:
        return a.number == b.number
    if kind is tuple or kind is list:
        return len(a) == len(b) and all(map(same, a, b))
    if kind is dict:
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if kind is np.ndarray:
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if a.size <= COPIED:
            return a.tobytes() == b.tobytes()
        return a.__array_interface__ == b.__array_interface__ or np.array_equal(a, b, equal_nan=True)
    if hasattr(a, "tocsr"):
        return same_sparse(a, b)
    return isinstance(a, Hashable | slice) and bool(a == b)


def same_sparse(a: Any, b: Any) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and (a != b).nnz == 0

"""Arrays of posynomials that behave as NumPy's arrays do, and the constraints between them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from ...backend import Array, xp
from . import symbols as words
from .dispatch import Dispatched
from .form import ONE, Form
from .operands import NEGATIVE, check_convex, common_shape, logarithms, numbers, phrase, refusal
from .symbols import Largest, Symbol, are_constant
from .terms import Terms, check_size

_NUMBERS = (float, int, np.float64)
_EXPANDED = 64  # terms in an element, up to which a product of sums is multiplied out


class Expression(Dispatched):
    """Made from `variables`, `variable`, `parameter` and `spd_variable`. It never changes."""

    def __init__(self, shape: tuple[int, ...], terms: Terms, symbols: frozenset[Symbol]) -> None:
        self.shape, self.terms, self.symbols = shape, terms, symbols

    def __getattr__(self, name: str) -> Any:
        if name in ("terms", "symbols"):  # of a sum
            leaves, waiting = [], [self]
            while waiting:
                parts = vars(x := waiting.pop()).get("parts")
                waiting += parts or ()
                leaves += [] if parts else [x]
            self.terms = Terms.joined([x.terms for x in leaves], added=True)
            self.symbols = union(leaves)
            vars(self).pop("parts", None)
        return object.__getattribute__(self, name)

    def __reduce__(self) -> Any:
        return Expression, (self.shape, self.terms, self.symbols)

    @staticmethod
    def of(symbol: Symbol) -> "Expression":
        return Expression(symbol.shape, Terms.symbols(symbol.first, symbol.size), frozenset([symbol]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return words.array(self.terms, self.shape, self.symbols)

    def value(self, point: dict[str, Any], /, **parameters: Any) -> Any:
        """At a point, with the parameters' own values unless others are given."""
        form = Form(self.symbols, ONE, [self.terms])
        with np.errstate(all="ignore"):
            values = np.exp(form.position(form.checked(point), form.values(parameters)).logarithms()[1 : 1 + self.size])
        return values.reshape(self.shape)[()]

    # Arithmetic

    def __add__(self, other: Any) -> "Expression":
        return self if type(other) in _NUMBERS and other == 0 else _sum(*_aligned(self, "+", other))

    def __radd__(self, other: Any) -> "Expression":
        return self if type(other) in _NUMBERS and other == 0 else _sum(*_aligned(other, "+", self))

    def __mul__(self, other: Any) -> "Expression":
        if type(other) in _NUMBERS and 0 < other < math.inf:
            return Expression(self.shape, self.terms.scaled(math.log(other)), self.symbols)
        a, b = _aligned(self, "*", other)
        if not (a.terms.single or b.terms.single) and (a._counts() * b._counts()).max(initial=0) > _EXPANDED:
            a, b = a._bounded(), b._bounded()
        terms = a.terms.times(b.terms)
        if not a.symbols.isdisjoint(b.symbols) and len(terms.term) > 32 * len(terms.logs):
            terms = terms.tidy()
        return Expression(a.shape, terms, a.symbols | b.symbols)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Expression":
        if type(other) in _NUMBERS and 0 < other < math.inf:
            return Expression(self.shape, self.terms.scaled(-math.log(other)), self.symbols)
        return self * expression(other, (self, "/", other))._inverse((self, "/", other))

    def __rtruediv__(self, other: Any) -> "Expression":
        return self._inverse((other, "/", self)) * other

    def __pow__(self, power: Any) -> "Expression":
        if type(power) in _NUMBERS and 0 < abs(power) < math.inf:
            base = self._bounded() if power > 0 else self._monomials((self, "**", power))
            return Expression(self.shape, base.terms.raised(power), base.symbols)
        powers = numbers(power, (self, "**", power), "an exponent must be a real number")
        shape = common_shape(self.shape, powers.shape, (self, "**", power))
        base = (self._monomials((self, "**", power)) if (powers < 0).any() else self._bounded())._broadcast(shape)
        terms, powers = base.terms, np.broadcast_to(powers, shape).ravel()
        logs, power = np.where(powers == 0, 0, terms.logs) * powers, terms.power * powers[terms.term]
        raised = Terms(terms.size, terms.element, logs, terms.term, terms.column, power, single=True)
        return Expression(shape, raised, base.symbols)

    def __matmul__(self, other: Any) -> "Expression":
        return _matmul(self, other)

    def __rmatmul__(self, other: Any) -> "Expression":
        return _matmul(other, self)

    def __rpow__(self, other: Any) -> "Expression":
        raise refusal((other, "**", self), "an exponent must be a real number")

    def __sub__(self, other: Any) -> "Expression":
        raise refusal((self, "-", other), NEGATIVE)

    def __rsub__(self, other: Any) -> "Expression":
        raise refusal((other, "-", self), NEGATIVE)

    def __neg__(self) -> "Expression":
        raise refusal((-1, "*", self), NEGATIVE + ", or pass maximize=True")

    def _counts(self) -> Array:
        return self.terms.by_element[2]

    def _bounded(self) -> "Expression":
        """As monomials: each sum becomes a symbol of its own."""
        if self.terms.single:
            return self
        if single := self.terms.as_single():
            return Expression(self.shape, single, self.symbols)
        return largest(self, np.arange(self.size), self.shape)

    def _monomials(self, context: tuple[Any, ...]) -> "Expression":
        """For a place where only monomials that are not zero may stand."""
        if not (self.terms.single or self.terms.as_single() or are_constant(self.symbols)):
            raise refusal(context, f"{self} is a sum, and only a monomial can divide, bound from above or be an equal")
        result = self._bounded()
        logs = result.terms.logs
        if (logs[0] if len(logs) == 1 else logs.min(initial=0)) == -math.inf:
            raise refusal(context, f"{self} holds a zero where a positive number is needed")
        return result

    def _inverse(self, context: tuple[Any, ...]) -> "Expression":
        monomials = self._monomials(context)
        return Expression(self.shape, monomials.terms.raised(-1.0), monomials.symbols)

    # Constraints

    def __le__(self, other: Any) -> "Constraint":
        return Constraint(self, "<=", other)

    def __ge__(self, other: Any) -> "Constraint":
        return Constraint(other, "<=", self)

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else Constraint(self, "==", other)

    def __lt__(self, other: Any) -> "Constraint":
        raise TypeError(f"Found a strict comparison of {self}, expected <= or >=.")

    __gt__, __hash__ = __lt__, object.__hash__

    # Arrays

    @cached_property
    def _places(self) -> Array:
        return np.arange(self.size).reshape(self.shape)

    def _at(self, places: Array) -> "Expression":
        if not places.shape and self.terms.single:
            return Expression((), self.terms.monomial(int(places)), self.symbols)
        return Expression(places.shape, self.terms.take(places.ravel()), self.symbols)

    def _broadcast(self, shape: tuple[int, ...]) -> "Expression":
        return self if shape == self.shape else self._at(np.broadcast_to(self._places, shape))

    def __getitem__(self, key: Any) -> "Expression":
        return self._at(self._places[key])

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Any:
        return map(self._at, self._places)

    def __bool__(self) -> bool:
        return True

    @property
    def T(self) -> "Expression":
        return self._at(self._places.T)

    def reshape(self, *shape: Any) -> "Expression":
        return Expression(self._places.reshape(*shape).shape, self.terms, self.symbols)

    def reduction(self, axis: Any, keepdims: bool = False) -> tuple[Array, tuple[int, ...]]:
        """The element of a reduction that each of these goes into, and its shape."""
        if axis is None and not keepdims:
            return np.zeros(self.size, np.int64), ()
        kept = self._places.sum(axis, keepdims=True)
        into = np.broadcast_to(np.arange(kept.size).reshape(kept.shape), self.shape).ravel()
        return into, kept.shape if keepdims else kept.squeeze(axis).shape

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> "Expression":
        into, shape = self.reduction(axis, keepdims)
        return Expression(shape, self.terms.summed(into, math.prod(shape)), self.symbols)

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> "Expression":
        total = self.sum(axis, keepdims=keepdims)
        return total * (total.size / self.size)

    def prod(self, axis: Any = None, *, keepdims: bool = False) -> "Expression":
        (into, shape), factors = self.reduction(axis, keepdims), self._bounded()
        return Expression(shape, factors.terms.multiplied(into, math.prod(shape)), factors.symbols)

    def _rearranged(self, function: Callable[[list[Array]], Array], items: Iterable[Any]) -> "Expression":
        parts = list(map(expression, items))
        firsts = np.cumsum([0, *(part.size for part in parts)])
        whole = Expression((int(firsts[-1]),), Terms.joined([part.terms for part in parts]), union(parts))
        return whole._at(function([part._places + first for part, first in zip(parts, firsts)]))


def _sum(a: Expression, b: Expression) -> Expression:
    """Its terms are put together when first needed, so that a long chain of additions takes linear time."""
    count = sum(vars(x).get("count") or len(x.terms.logs) for x in (a, b))
    check_size(count)
    total = object.__new__(Expression)
    vars(total).update(shape=a.shape, parts=(b, a), count=count)
    return total


class Constraint:
    """`left <= right` or `left == right`, which is `ratio` compared with 1."""

    def __init__(self, left: Any, relation: str, right: Any) -> None:
        self.context = context = left, relation, right
        self.equality, left = relation == "==", expression(left, context)
        left = left._monomials(context) if self.equality else left
        self.ratio = left / right if type(right) in _NUMBERS and 0 < right < math.inf else _ratio(left, right, context)
        check_convex(self.ratio, context, self.equality)

    def __repr__(self) -> str:
        return phrase(self.context)

    def name(self, index: int, element: int) -> str:
        """One element of it, as the constraint with this index."""
        shape, (left, relation, right) = self.ratio.shape, self.context
        left, right = (expression(side)._broadcast(shape).reshape(-1)[element] for side in (left, right))
        text = f"{left} {relation} {right}"
        return f"constraints[{index}]{words.subscript(element, shape)} ({text[:70]}{'...' * (len(text) > 70)})"

    def __bool__(self) -> bool:
        raise TypeError(
            f"The constraint {self} is neither true nor false. Write a <= x <= b as two constraints, mnc.maximum for"
            " max, and np.stack for an np.array of expressions, whose entries NumPy compares one by one."
        )


def _ratio(left: Expression, right: Any, context: tuple[Any, ...]) -> Expression:
    inverse = expression(right, context)._inverse(context)
    common_shape(left.shape, inverse.shape, context)
    return left * inverse


def union(parts: Iterable[Expression]) -> frozenset[Symbol]:
    """Their symbols. The elements of an array share one set, which is read only once."""
    return frozenset().union(*{id(part.symbols): part.symbols for part in parts}.values())


def expression(x: Any, context: tuple[Any, ...] = ()) -> Expression:
    """An expression, numbers, or nested lists of either, as an expression."""
    if isinstance(x, Expression):
        return x
    context = context or (x,)
    if isinstance(x, list | tuple | np.ndarray) and (box := np.asarray(x)).dtype == object and box.size:
        if not box.ndim:  # as np.array(x) is, and each entry of autograd's np.array([x, y])
            return expression(box.item(), context)
        if isinstance(x, np.ndarray) and any(np.ndim(item) for item in x.flat):
            raise TypeError(
                "Found a NumPy array whose entries are array expressions, expected scalars. Write np.stack([u, v]) for"
                " np.array([u, v]), and A @ x for A.dot(x)."
            )
        return stack([expression(item, context) for item in x], context)
    logs = logarithms(x, context)
    return Expression(logs.shape, Terms.constants(logs.ravel()), frozenset())


def stack(parts: Sequence[Expression], context: tuple[Any, ...]) -> Expression:
    """Along a new first axis, after broadcasting."""
    shape: tuple[int, ...] = ()
    for part in parts:
        shape = common_shape(shape, part.shape, context)
    terms = Terms.joined([part._broadcast(shape).terms for part in parts])
    return Expression((len(parts), *shape), terms, union(parts))


def largest(parts: Expression, owners: Array, shape: tuple[int, ...]) -> Expression:
    check_convex(parts, ("a maximum, power or product of", parts))
    result = Expression.of(Largest(shape, parts.terms, owners, parts.symbols))
    alive = np.bincount(owners[parts.terms.element], parts.terms.logs > -np.inf, result.size) > 0
    return result if alive.all() else result * alive.reshape(shape)


def _aligned(a: Any, sign: str, b: Any) -> tuple[Expression, Expression]:
    x, y = expression(a, (a, sign, b)), expression(b, (a, sign, b))
    if x.shape == y.shape:
        return x, y
    shape = common_shape(x.shape, y.shape, (a, sign, b))
    return x._broadcast(shape), y._broadcast(shape)


def _matmul(a: Any, b: Any) -> Expression:
    """Of vectors and matrices. Only the non-zeros of a constant one, which may be sparse, make terms."""
    context, flipped = (a, "@", b), isinstance(a, Expression) and not isinstance(b, Expression)
    A, x = (b, a) if flipped else (a, b)
    if not isinstance(A, Expression) and not scipy.sparse.issparse(A := xp.to_host(A)):
        A = expression(A, context) if A.dtype == object else numbers(A, context, "expected a matrix")
    if not (0 < A.ndim < 3 and 0 < x.ndim < 3 and (x.shape[-1] == A.shape[0] if flipped else A.shape[-1] == len(x))):
        raise refusal(context, f"the shapes {A.shape} and {x.shape} are not those of a matrix product")
    A, x = (A.T, x.T) if flipped else (A, x)
    shape, height, width = A.shape[:-1] + x.shape[1:], math.prod(A.shape[:-1]), math.prod(x.shape[1:])
    if isinstance(A, Expression):
        result = (A.reshape(height, len(x), 1) * x.reshape(len(x), width)).sum(1).reshape(shape)
    else:
        entries = scipy.sparse.coo_array(A.reshape(height, len(x)))
        entries.sum_duplicates()
        products = x.reshape(len(x), width)[entries.col].terms
        products = products.scaled(logarithms(entries.data, context)[products.element // width])
        into = (entries.row.astype(np.int64)[:, None] * width + np.arange(width)).ravel()
        result = Expression(shape, products.summed(into, height * width), x.symbols)
    return result.T if flipped else result

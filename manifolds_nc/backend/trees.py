"""A point is an array, or a tuple or dict of points. These functions reach the arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from . import xp
from .xp import Array


def leaves(tree: Any) -> list[Array]:
    if isinstance(tree, tuple | dict):
        return [leaf for branch in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves(branch)]
    return [tree]


def apply(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A tree like the first, holding `function` of the corresponding leaves."""
    if isinstance(tree, dict):
        return type(tree)({key: apply(function, tree[key], *(other[key] for other in others)) for key in tree})
    if isinstance(tree, tuple):
        return type(tree)([apply(function, *branches) for branches in zip(tree, *others, strict=True)])
    return function(tree, *others)


def rebuild(like: Any, arrays: Iterable[Array]) -> Any:
    remaining: Iterator[Array] = iter(arrays)
    return apply(lambda _: next(remaining), like)


def copy(tree: Any) -> Any:
    return apply(lambda leaf: leaf.copy(), tree)


def stack(trees: Sequence[Any]) -> Any:
    return apply(lambda *parts: xp.stack(parts), *trees)


def flattener(like: Any) -> tuple[Callable[[Any], Array], Callable[[Array], Any]]:
    """Functions from trees like this one to single vectors, and back."""
    if not isinstance(like, tuple | dict):
        shape = like.shape
        return (lambda array: array.ravel()), (lambda vector: vector.reshape(shape))
    pieces, start = [], 0
    for leaf in leaves(like):
        pieces.append((slice(start, start + leaf.size), leaf.shape))
        start += leaf.size
    return (
        lambda tree: xp.concatenate([leaf.ravel() for leaf in leaves(tree)]),
        lambda vector: rebuild(like, [vector[piece].reshape(shape) for piece, shape in pieces]),
    )

"""How a user's functions receive a point."""

import inspect
from collections.abc import Callable
from typing import Any


def caller(function: Callable[..., Any], name: str, like: Any, data: tuple[Any, ...], count: int = 1) -> Any:
    """`function` as one of `count` points or directions like `like`, with the data appended.

    A product's factors arrive as separate arguments. Any function but the cost may take them whole instead.
    """
    if not data and not isinstance(like, tuple | dict) and _accepts(function, count):
        return function
    if isinstance(like, tuple | dict):
        keys = list(like) if isinstance(like, dict) else list(range(len(like)))
        leading = _parameters(function)[: len(keys)]
        if isinstance(like, tuple) or set(leading) == set(keys):
            order = keys if isinstance(like, tuple) else leading
            if _accepts(function, count * len(keys) + len(data)):
                return lambda *points: function(*[point[key] for point in points for key in order], *data)
        if isinstance(like, dict) and count == 1 and _accepts(function, len(data), keys):
            return lambda point: function(*data, **point)
    if name != "cost" or not isinstance(like, tuple | dict):
        if _accepts(function, count + len(data)):
            return lambda *points: function(*points, *data)
        if name != "cost" and _accepts(function, count):
            return function
    expected = "the point" if count == 1 else "the point and a direction"
    if name == "cost" and isinstance(like, tuple | dict):
        expected = f"one argument a factor ({', '.join(like) if isinstance(like, dict) else len(like)})"
    expected += f", then the {len(data)} in data" if data else ""
    raise TypeError(f"{name} takes {inspect.signature(function)}, expected {expected}.")


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except ValueError:  # a built-in that does not say
        return inspect.signature(lambda *args, **kwargs: None)


def _parameters(function: Callable[..., Any]) -> list[str]:
    return [p.name for p in _signature(function).parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def _accepts(function: Callable[..., Any], positional: int, keywords: Any = ()) -> bool:
    try:
        _signature(function).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True

"""Work on a user's executor, from `concurrent.futures` or a Dask client."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def side_by_side(executor: Any, function: Callable[[Any], Any], arguments: list[Any]) -> Iterator[Iterator[Any]]:
    """The function's result for each argument, in order. All are submitted at once, and leaving cancels the rest.

    With no executor each is computed here, when it is asked for.
    """
    if not executor:
        yield map(function, arguments)
        return
    executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
    futures = [executor.submit(_Shipped(function), argument) for argument in arguments]
    try:
        yield (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()


class _Shipped:
    """A function that travels by cloudpickle, since costs are often lambdas. Threads share it as it is."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, argument: Any) -> Any:
        return self.function(argument)

    def __reduce__(self) -> Any:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(self.function),)

"""A scalar function of several arrays with its derivatives: replayed where that is sound, else by plain autograd."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from types import SimpleNamespace
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.core import make_vjp
from autograd.tracer import getval, isbox

from ..backend import Array, is_operator, xp
from ..backend.shadow import Refusal
from . import loops
from .boxes import RecordingBox, SparseAwareBox, tracing
from .device import Device
from .host import compile_for_host
from .lowering import lower
from .reverse import pull_back
from .tape import Operation, Tape, make_box, same, unbox

Arrays = Sequence[Array]


def scalar(cost: Any) -> Any:
    """What a cost returned, as one real number."""
    while type(cost) is np.ndarray and cost.dtype == object and cost.size == 1:
        cost = cost.item()
    raw = cost.raw if isinstance(cost, RecordingBox) else getval(cost)
    if isinstance(raw, tuple | list) or (raw if xp.on_device(raw) else np.asarray(raw)).dtype.kind not in "fiu":
        found = f"an array of {raw.dtype}" if isinstance(raw, np.ndarray) else type(raw).__name__
        raise TypeError(f"cost returned {found}, expected a real scalar.")
    if math.prod(np.shape(raw)) != 1:
        raise ValueError(
            f"cost returned an array of shape {np.shape(raw)}, expected a scalar. Sum it, or pick an entry."
        )
    return anp.reshape(cost, ()) if np.ndim(raw) else cost


def _raw(x: Any) -> Any:
    return x.raw if isinstance(x, RecordingBox) else x


def _sparse_aware(value: Any, level: int, node: Any) -> Any:
    return SparseAwareBox(value, level, node) if isinstance(value, np.ndarray | np.floating) else None


class Derivatives:
    """The value, gradient and Hessian products of `function(*arrays)`, for arrays of fixed shapes and dtype.

    The last `passive` arrays change from call to call but have no derivatives. `data` follows them, always the same.
    `refusal` says why plain autograd is in use, and is None while a recording is. On the GPU there is no plain
    autograd: a function that keeps changing is recorded at every call, and any other refusal is an error.
    """

    def __init__(self, function: Callable[..., Any], passive: int = 0, name: str = "cost", data: Arrays = ()) -> None:
        self.function, self.active, self.name, self.data = function, slice(-passive or None), name, data
        self.device: Device | None = None
        self.refusal: str | None = None
        self.dtypes: set[Any] = set()  # of the constant arrays that the function reads
        self.constant = False  # whether autograd sees no dependence on the arrays
        self._boxes: Any = None
        self._recordings = 0
        self.forget()

    def forget(self) -> None:
        self._script: list[Any] = []
        self.program: Any = None  # the graph that `evaluate` replays, with its inputs and outputs
        self._pace = SimpleNamespace(due=0.0, known=False, fused=False)
        self._hessian: Callable[..., Any] | None = None
        self.evaluate: Callable[..., Any] = self._plain if self.refusal and not self.device else self._record

    @contextmanager
    def _run(self, arrays: Arrays, function: Any = None) -> Iterator[tuple[Tape, list[Any], Any]]:
        if xp.on_device(arrays[0]) and not self.device:
            self.device = Device()
        with tracing(make_box) as level:
            tape = Tape(level, shadows=bool(self.device))
            boxes = [tape.input(array) for array in arrays[self.active]]
            data = [tape.input(array, active=False) for array in arrays[len(boxes) :]]
            data += [tape.constant(x) if xp.on_device(x) and not is_operator(x) else x for x in self.data]
            try:
                yield tape, boxes, function(*boxes, *data) if function else scalar(self.function(*boxes, *data))
            except Refusal as error:
                raise TypeError(
                    f"{self.name} cannot run on the GPU, because {error}. Do work on the data alone beforehand, use"
                    " np.where for a branch or a mask, give `gradient=`, or pass device='cpu'."
                ) from error
            except Exception as error:
                if self.device:
                    error.add_note(
                        f"For the GPU, {self.name} runs once on arrays that have shapes but no values. It must use"
                        " autograd.numpy, and CuPy arrays must reach it through data=."
                    )
                raise
            finally:
                tape.forget_values()

    def compile(self, *program: Any) -> Callable[..., Any]:
        return self.device.compile(*program) if self.device else compile_for_host(*program)

    def _in_two_forms(self, *program: Any) -> Callable[..., Any]:
        arrays, pace = self.compile(*program), self._pace
        fused = cache(lambda: compile_for_host(*loops.fuse(*program)))
        return lambda *inputs: (fused() if pace.fused else arrays)(*inputs)

    def pace(self, calls: int) -> float:
        """Turns to compiled loops if a run has made enough calls to repay them. Returns when to ask again.

        That depends on the count alone, so that a run rounds alike whatever ran before it.
        """
        pace = self._pace
        if not self.program or self.device:
            return 2 * calls
        if calls >= pace.due and not pace.known:
            pace.due = loops.break_even(self.program[0], self.program[2], calls)
            pace.known = calls >= pace.due
        pace.fused = calls >= pace.due
        return max(calls, pace.due)

    def call(self, function: Callable[..., Arrays], *arrays: Array) -> Arrays:
        """The list that another function of the same arguments returns, computed where the arrays are."""
        if not xp.on_device(arrays[0]):
            return function(*arrays, *self.data)
        with self._run(arrays, function) as (tape, _, results):
            replay = self.compile(*lower(tape, list(map(unbox, results))))
        return replay(*arrays)

    def _record(self, *arrays: Array) -> Any:
        """The first `evaluate`, which returns the value and then each array's gradient."""
        self._recordings += 1
        try:
            with self._run(arrays) as (tape, boxes, cost):
                self._script = _script(tape, cost)
                if self.device:
                    self.device.watch(tape)
                self.dtypes = _constant_dtypes(tape)
                self.constant = not (isinstance(cost, RecordingBox) and cost._node.active)
                results = [cost, *pull_back(tape, [cost], [np.ones_like(_raw(cost))[()]], boxes)]
                self.refusal = self.refusal or tape.refusal
                if not tape.refusal:
                    self.program = lower(tape, list(map(unbox, results)))
                    self._replay = self._in_two_forms(*self.program)
        except Exception as error:  # If the fault is the cost's own, plain autograd raises it again.
            if self.device:
                raise
            if isinstance(error, np.linalg.LinAlgError):
                return self._plain(*arrays)  # the point's fault: record at the next one
            self.refusal = f"recording it raised {type(error).__name__}: {error}"
        if self.refusal:
            self.forget()
        else:
            self.evaluate = self._replay_and_compare
        if self.device or self.active.stop and not self.refusal:  # a batch rounds alike, be it the first or not
            return self._replay(*arrays)
        return self._plain(*arrays) if self.refusal else tuple(map(_raw, results))

    def _replay_and_compare(self, *arrays: Array) -> Any:
        """The second `evaluate`, which finds out whether the function is the same at every call."""
        results = self._replay(*arrays)
        if not math.isfinite(results[0]):
            return results
        self.evaluate = self._replay
        return results if self.still_holds(arrays, results) else self.evaluate(*arrays)

    def still_holds(self, arrays: Arrays, results: Any, thorough: bool = False) -> bool:
        """Whether the function itself still gives these results of `evaluate`. If not, the recording is dropped.

        An equal value settles it, unless `thorough`. Then, or if rounding may explain a difference, it records again.
        """
        cost, *gradients = results
        rounding = 0 if self.device else abs(cost) + sum(xp.length(g * x) for g, x in zip(gradients, arrays))
        replaying, error = self._script and not self.refusal, 0
        if not (thorough and replaying or self.device):
            with tracing(), suppress(Exception):  # evaluating again raises it properly
                if (error := abs(self._value(arrays) - cost)) <= 16 * xp.epsilon(arrays[0].dtype) * rounding:
                    return not thorough
        if not replaying:
            return False
        try:
            with self._run(arrays) as (tape, _, fresh):
                rounding += sum(abs(step.value) for step in tape.operations if isinstance(step.value, np.floating))
                allowed = 256 * xp.epsilon(arrays[0].dtype) * rounding
                equal = self.device.is_current() if self.device else not abs(_raw(fresh) - cost) > allowed
                equal &= not error > xp.epsilon(arrays[0].dtype) ** 0.5 * rounding  # an expansion is recorded alike
                if equal and not tape.refusal and same(_script(tape, fresh), self._script):
                    return True
        except Exception:  # Recording again sorts out whose fault it is.
            pass
        # A function that changes now and then is worth recording again; one that changes all the time is not.
        if self._recordings >= 3:
            self.refusal = "it reads something that changes between calls"
        self.forget()
        return False

    def _value(self, arrays: Arrays) -> Any:
        return scalar(self.function(*[array.copy() for array in arrays], *self.data))  # it may write to its arguments

    def _plain(self, *arrays: Array) -> Any:
        try:
            with tracing(self._boxes):
                gradients, cost = self._plain_gradient(arrays)
            return (cost, *gradients)
        except (TypeError, ValueError, AttributeError, NotImplementedError, IndexError) as error:
            cost = self._value(arrays)  # a cost that fails by itself speaks for itself
            if isinstance(error, np.linalg.LinAlgError):
                return (cost, *(array * np.nan for array in arrays[self.active]))
            if self._boxes is None:
                self._boxes = _sparse_aware
                try:
                    return self._plain(*arrays)
                except TypeError:
                    self._boxes = None
            raise TypeError(
                f"{self.name} runs on arrays, but autograd cannot differentiate it ({type(error).__name__}: {error})."
                " Write it with `import autograd.numpy as np` in place of plain numpy, without assigning into arrays or"
                " calling float(); take matrix functions and sparse products from manifolds_nc.linalg; or give"
                " `gradient=`."
            ) from error

    def _plain_gradient(self, arrays: Arrays) -> tuple[Arrays, Any]:
        points, data = (arrays[self.active], arrays[self.active.stop :]) if self.active.stop else (arrays, ())
        rule, cost = _linearize(lambda boxes: scalar(self.function(*boxes, *data, *self.data)), points)
        return rule(np.ones_like(getval(cost))[()]), cost

    def hessian(self, *arrays: Array) -> Callable[..., Arrays] | None:
        """The Hessian at this point, as a function from directions to products; None if autograd has none."""
        if self._hessian is None and xp.on_device(arrays[0]):
            try:
                self._hessian = self._record_hessian(arrays)
            except (TypeError, NotImplementedError, AttributeError):  # differences stay on the GPU too
                self._hessian = lambda *arrays: None
        if self._hessian is None:
            self._hessian = self._plain_hessian
            if not self.refusal:
                try:
                    self._hessian = self._record_hessian(arrays) or self._hessian
                except np.linalg.LinAlgError:
                    self._hessian = None
                    raise
                except Exception:  # Plain autograd raises it again, or manages.
                    pass
        return self._hessian(*arrays)

    def _record_hessian(self, arrays: Arrays) -> Callable[..., Any] | None:
        with self._run(arrays) as (tape, boxes, cost):
            gradients = pull_back(tape, [cost], [np.ones_like(_raw(cost))[()]], boxes)
            products = pull_back(
                tape,
                gradients,
                [tape.input(array if self.device else array.copy()) for array in arrays[self.active]],
                boxes,
            )
            if tape.refusal:
                return None
            graph, inputs, outputs = lower(tape, list(map(unbox, products)))
            return self._in_two_forms(graph, inputs[: len(arrays)], outputs, inputs[len(arrays) :])

    def _plain_hessian(self, *arrays: Array) -> Callable[..., Arrays] | None:
        points = arrays[self.active]
        try:
            with tracing(self._boxes):
                rule, _ = _linearize(lambda boxes: self._plain_gradient((*boxes, *arrays[len(points) :]))[0], points)
            rule(points)
        except (TypeError, NotImplementedError, AttributeError):  # a rule that cannot itself be differentiated
            self._hessian = lambda *arrays: None
            return None
        return lambda *directions: rule(directions)

    def blame(self, *arrays: Array) -> str | None:
        """The name of the first operation whose value, or else whose derivative, is not finite at this point."""
        if xp.on_device(arrays[0]):  # a recording has values only on the host
            data = [xp.place(x, False) for x in self.data if not hasattr(x, "rmatvec")]
            return Derivatives(self.function, -(self.active.stop or 0), data=data).blame(*map(xp.to_host, arrays))
        culprits: list[str] = []

        def watch(operation: Operation, value: Any) -> None:
            if isinstance(value := _raw(value), np.ndarray | np.generic) and not np.isfinite(value).all():
                culprits.append(operation.name)

        try:
            with self._run(arrays) as (tape, boxes, cost):
                for operation in tape.operations[len(arrays) :] if not np.isfinite(_raw(cost)) else ():
                    watch(operation, operation.value)
                pull_back(tape, [cost], [np.ones_like(_raw(cost))[()]], boxes, watch)
        except Exception:  # A diagnosis must not hide the failure that it explains.
            pass
        return culprits[0] if culprits else None


def _linearize(function: Callable[[Any], Any], arrays: Any) -> tuple[Callable[[Any], Any], Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Output seems independent of input")
        return make_vjp(function, arrays if isbox(arrays) else tuple(arrays))


def _script(tape: Tape, cost: Any) -> list[Any]:
    """All that decides what a recording computes."""
    return [unbox(cost), *((step.function, step.args, step.kwargs) for step in tape.operations)]


def _constant_dtypes(tape: Tape) -> set[Any]:
    constants = (x for step in tape.operations for x in step.args if getattr(x, "ndim", 0))
    return {x.dtype for x in constants if hasattr(x, "dtype") and x.dtype.kind == "f"}

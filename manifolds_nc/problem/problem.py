from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import isbox

from ..autodiff import Derivatives, scalar
from ..backend import trees, xp
from ..manifolds import Manifold
from ..manifolds.base import Point
from ..manifolds.foreign import Foreign, is_foreign
from .calls import caller
from .certificate import Certificate
from .constraints import Constraint, Multipliers, Penalized
from .handwritten import Handwritten


class Problem:
    """A cost to minimise, or maximise, over a manifold.

    `cost` is written with `autograd.numpy`. It takes the point, or on a product one argument a factor, and then the
    arrays in `data`. `gradient(point)` and `hessian(point, direction)` are Euclidean. With `gradient` given the cost
    may be any code, and `gradient=True` means that it returns both. `preconditioner(point, tangent_vector)` is a
    symmetric positive definite stand-in for the inverse of the Riemannian Hessian. `constraints` lists each
    `Inequality` and `Equality`.

    A model is a subclass that overrides the methods below.
    """

    trusted = False  # a model that runs none of the user's code needs no trial evaluation
    convexity = 0.0  # a proven least second derivative along geodesics, with which a gradient bounds the error
    once = False  # whether its data can be read only once
    rereadable = True  # whether the cost can be evaluated now, which needs a stream to have shown its end

    def __init__(
        self,
        manifold: Manifold,
        cost: Callable[..., Any],
        *,
        maximize: bool = False,
        gradient: Callable[..., Any] | bool | None = None,
        hessian: Callable[..., Any] | None = None,
        preconditioner: Callable[..., Any] | None = None,
        constraints: Sequence[Constraint] = (),
        data: tuple[Any, ...] = (),
    ) -> None:
        manifold = Foreign(manifold) if is_foreign(manifold) else manifold
        if not isinstance(manifold, Manifold):
            raise TypeError(f"manifold is {manifold!r:.60}, expected a manifold such as Sphere(3).")
        gradient = None if gradient is False else gradient
        optional = {"gradient": gradient, "hessian": hessian, "preconditioner": preconditioner}
        for name, function in {"cost": cost, **optional}.items():
            left_out = function is None and name in optional or function is True and name == "gradient"
            if not (callable(function) or left_out):
                raise TypeError(f"{name} is {function!r:.60}, expected a function.")
        if not isinstance(maximize, bool | np.bool_):
            raise TypeError(f"maximize is {maximize!r:.60}, expected True or False.")
        if not isinstance(data, tuple):
            raise TypeError(f"data is a {type(data).__name__}, expected a tuple of arrays such as data=(A,).")
        self.constraints = tuple(constraints) if isinstance(constraints, list | tuple) else (constraints,)
        for i, constraint in enumerate(self.constraints):
            if not isinstance(constraint, Constraint):
                raise TypeError(f"constraints[{i}] is {constraint!r:.60}, expected Inequality(g) or Equality(h).")
        if isinstance(manifold, Foreign):
            adapt, inward = manifold.adapt, manifold.inward
            cost = adapt(cost, 1, lambda x: (x[0].real, inward(x[1])) if gradient is True else anp.real(x))
            gradient, hessian = adapt(gradient, 1, inward), adapt(hessian, 2, inward)
            self.constraints = tuple(type(c)(adapt(c.function)) for c in self.constraints)
        self.manifold, self.cost, self.maximize, self.data = manifold, cost, bool(maximize), data
        self.gradient, self.hessian, self.preconditioner = gradient, hessian, preconditioner

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'maximize' if self.maximize else 'minimize'} on {self.manifold})"

    def default_solver(self) -> Any:
        """None leaves the choice to `solve`."""
        return None

    def whitening(self, like: Point) -> Callable[[Point, Point], Point] | None:
        """A model's own preconditioner for `LBFGS`. The iterates of other solvers stay the textbook's."""
        return None

    def initial_point(self, rng: np.random.Generator) -> Point:
        return trees.apply(xp.floating, self.manifold.random_point(rng))

    def as_point(self, x: Any, name: str) -> Point:
        return self.manifold.as_point(x, name)

    def manifold_of(self, point: Point) -> Manifold:
        """For a model whose points come in several sizes."""
        return self.manifold

    def dtypes(self) -> set[Any]:
        """The precisions of the arrays that the cost is known to read. Integers may be indices, so do not count."""
        return {x.dtype for x in self.data if getattr(getattr(x, "dtype", None), "kind", "") == "f"}

    @property
    def on_device(self) -> bool:
        """Whether its data is on the GPU."""
        return any(map(xp.on_device, self.data))

    def data_in(self, dtype: Any, device: bool | None = None) -> tuple[Any, ...]:
        """The data in this precision, and on the GPU or on the host. None leaves either as it is."""
        others = set() if dtype is None else self.dtypes() - {dtype}
        data = self.data if device is None else [xp.place(x, device) for x in self.data]
        return tuple(x.astype(dtype) if getattr(x, "dtype", 0) in others else x for x in data)

    def derivatives(self, like: Point, dtype: Any = None) -> Derivatives | Handwritten:
        """The minimised cost as a function of a point's arrays, which are where those of `like` are.

        A `dtype` is imposed on the data.
        """
        sign, size = -1.0 if self.maximize else 1.0, len(trees.leaves(like))
        data = self.data_in(dtype, trees.on_device(like)) if self.hessian or self.gradient else self.data
        cost = caller(self.cost, "cost", like, data)
        hessian = self.hessian and caller(self.hessian, "hessian", like, data, 2)
        if self.gradient is not None:
            gradient = self.gradient is True or caller(self.gradient, "gradient", like, data)  # type: ignore[arg-type]
            return Handwritten(like, sign, cost, gradient, hessian)

        build = trees.builder(like)

        def minimized(*arrays: Any) -> Any:
            value = scalar(cost(build(arrays[:size]), *arrays[size:]))
            return -value if self.maximize else value

        derivatives = Derivatives(minimized, data=self.recorded_data(like, dtype))
        if hessian:
            derivatives.hessian = Handwritten(like, sign, hessian=hessian).hessian  # type: ignore
        return derivatives

    def recorded_data(self, like: Point, dtype: Any) -> list[Any]:
        return indices_on_host(self.data_in(dtype, None if trees.on_device(like) else False))

    def penalized(self, cost: Any, like: Point, dtype: Any, multipliers: Multipliers) -> Any:
        """The derivatives of the augmented Lagrangian, given those of the cost. A model may have a quicker form."""
        build, size, data = trees.builder(like), len(trees.leaves(like)), self.recorded_data(like, dtype)
        functions = [caller(c.function, f"constraints[{i}]", like, self.data) for i, c in enumerate(self.constraints)]

        def values(*arrays: Any) -> list[Any]:
            found = [function(build(arrays[:size]), *arrays[size:]) for function in functions]
            return [_numbers(value, i, arrays[0].dtype) for i, value in enumerate(found)]

        return Penalized(cost, values, self.constraints, multipliers, data)

    def certificate(self, point: Point) -> Certificate | None:
        return None

    def duals(self, at: Any, reported: dict[str, Any]) -> dict[str, Any]:
        """What the solver has `reported` of an evaluation, such as multipliers, in the model's own terms."""
        return reported

    def dual_certificate(self, point: Point, multipliers: Any) -> Certificate | None:
        """`certificate`, for a model that can tighten it with a run's multipliers, if those are not None."""
        return self.certificate(point)

    def finish(self, point: Point, euclidean_gradient: Point) -> tuple[Point, dict[str, Any]]:
        """An equivalent point in the form that users expect, and the result's extra attributes."""
        return point, {}


def indices_on_host(data: Sequence[Any]) -> list[Any]:
    """The data as a recording takes it. It reads indices and masks on the host, where their range is checked."""
    return [xp.place(x, False) if xp.on_device(x) and _may_index(x) else x for x in data]


def _may_index(x: Any) -> bool:
    return hasattr(x, "strides") and (x.dtype.kind == "b" or x.dtype.kind in "iu" and x.itemsize >= 4)


def _numbers(value: Any, index: int, dtype: Any) -> Any:
    """What a constraint returned, as an array."""
    value = value if isbox(value) else anp.array(value)
    if value.dtype.kind == "c":
        raise TypeError(f"constraints[{index}] returned complex numbers, expected real ones. Stack their two parts.")
    if value.dtype.kind not in "fiu":
        raise TypeError(f"constraints[{index}] returned {value.dtype}, expected numbers: for a <= b, return a - b.")
    return value if value.dtype == dtype else value.astype(dtype)

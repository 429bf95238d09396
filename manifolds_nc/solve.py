"""The front door: defaults, the checking of options, and the best of several starts."""

import math
import os
from collections.abc import Callable
from copy import copy
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np

from . import arguments
from .backend import cuda, trees, xp
from .loop import Checkpoint, Options, Result, Solver, State
from .loop.starts import Plan
from .manifolds.base import Point, Seed
from .problem import Problem
from .problem.foreign import as_problem
from .problem.start import given_on_device
from .solvers import LBFGS, AugmentedLagrangian


def solve(
    problem: Problem,
    solver: Solver | None = None,
    *,
    start: Point | None = None,
    starts: int = 1,
    seed: Seed = None,
    tol: float | None = None,
    relative_gap: float | None = None,
    max_iterations: int | None = None,
    max_time: float | None = None,
    callback: Callable[[State], Any] | None = None,
    keep_every: int | None = None,
    progress: bool | None = None,
    device: str | None = None,
    dtype: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
) -> Result:
    """Optimises a problem, by default with the solver that suits it and to about eight digits in the point.

    `starts` runs from `start`, if given, and from random points, and returns the best. `tol` bounds the Riemannian
    gradient norm instead; `tol=0` runs all of `max_iterations` (10,000 for each start). `relative_gap` runs until the
    certificate proves that gap. `max_time` is in seconds, for all starts together. `callback(state)` runs after each
    step, and stops the run by returning true. `keep_every=n` keeps every nth point in `history["point"]`.
    `device` is "cpu" or "cuda", by default where the data is; the answer is on the GPU only if that or `start` was.
    `checkpoint` is a file that the run is saved to as it goes, and that the same call resumes from. `executor`, from
    `concurrent.futures` or a Dask client, runs the starts side by side, with the same results.
    """
    began = perf_counter()
    if isinstance(max_iterations, float) and max_iterations.is_integer():  # as in 1e4
        max_iterations = int(max_iterations)
    arguments.count(starts, "starts")
    if keep_every is not None:
        arguments.count(keep_every, "keep_every")
    if max_iterations is not None:
        arguments.count(max_iterations, "max_iterations", 0)
    _check_limits(tol=tol, relative_gap=relative_gap, max_time=max_time)
    if not (solver is None or isinstance(solver, Solver)):
        raise TypeError(f"solver is {solver!r:.60}, expected an instance of a solver, such as TrustRegions().")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback is {callback!r:.60}, expected a function of the state.")
    dtype = arguments.check_place(device, dtype, executor)
    problem = as_problem(problem)
    if starts > 1 and problem.once:
        raise ValueError(f"starts is {starts}, but an iterator can be read only once. Pass a list.")
    solver = solver or problem.default_solver() or LBFGS()
    if problem.constraints and not solver.constrains:
        solver = AugmentedLagrangian(solver)
    deadline = math.inf if max_time is None else began + max_time
    given = given_on_device(problem, start)
    options = Options(tol, relative_gap, max_iterations, deadline, callback, keep_every, progress, given)
    rng = np.random.default_rng(seed)
    plan = Plan(problem, solver, options, dtype, given if device is None else device == "cuda")
    store = None if checkpoint is None else Checkpoint(checkpoint, problem, solver, starts, options)
    with np.errstate(all="ignore"), cuda.explained():  # trial steps may leave the cost's domain
        runs = plan.run(start, starts, rng, began, store, executor)
    best = copy(_best(runs))  # with its certificate, if the run has made one
    best.runs, best.seconds = runs, perf_counter() - began
    return best


def _check_limits(**limits: Any) -> None:
    """Each may be None or infinite."""
    for name, limit in limits.items():
        if limit is None:
            continue
        real = isinstance(limit, Real) and not isinstance(limit, bool)
        if not (real and limit >= 0):
            raise (ValueError if real else TypeError)(f"{name} is {limit!r:.60}, expected a number of at least 0.")


def _best(runs: list[Result]) -> Result:
    """The best cost; but among costs that only rounding tells apart, one that converged. Feasibility comes first."""
    if runs[0].problem.constraints:
        runs = [run for run in runs if run.converged] or [min(runs, key=lambda run: run.extras.get("violation", 0))]
    sign = -1 if runs[0].problem.maximize else 1
    epsilon = xp.epsilon(trees.leaves(runs[0].point)[0].dtype)
    ranked = sorted((run for run in runs if math.isfinite(run.cost)), key=lambda run: sign * run.cost) or runs
    ties = [run for run in ranked if abs(run.cost - ranked[0].cost) <= 16 * epsilon * abs(run.cost)]
    return next((run for run in ties if run.converged), ranked[0])

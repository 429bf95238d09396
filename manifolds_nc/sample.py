"""The front door for sampling: defaults, starts, the warm-up and the draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from . import arguments
from .backend import cuda, trees, xp
from .loop.executor import side_by_side
from .loop.progress import Progress
from .manifolds import Euclidean, Sphere
from .manifolds.base import Point, Seed
from .problem import Evaluation, Problem
from .problem.foreign import as_problem
from .problem.start import first_evaluation, given_on_device, unevaluated_start
from .solvers.langevin.chains import Chains, Place
from .solvers.langevin.costs import work
from .solvers.langevin.motion import motions
from .solvers.langevin.samples import Samples
from .solvers.langevin.solver import WARMUP, Langevin, Walk

_TOGETHER, _GROUPS = 2**23, 16  # entries that a group of chains computes in a step; and the most groups
_LOOK = 256  # steps between two looks at the chains and the clock
COMPILED = 2e7  # numbers drawn, counting 2000 for the calls of each step, from which loading the kernels pays


def sample(
    problem: Problem,
    sampler: Langevin | None = None,
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    thin: int = 1,
    start: Point | None = None,
    seed: Seed = None,
    progress: bool | None = None,
    device: str | None = None,
    dtype: Any = None,
    executor: Any = None,
) -> Samples:
    """Draws from exp(-β cost), or exp(β cost) when maximising, against the manifold's Riemannian volume.

    By default β is 1 and the chains are Metropolis-adjusted, so that their law is exact. Each tunes its step for
    `warmup` steps (1000), and then keeps every `thin`th point. `start` is one point, or one a chain along a leading
    axis; by default each is random. Ctrl-C returns the draws so far. Chains advance together, in as few groups
    as suit the cost, and an `executor` runs the groups side by side with the same results.
    """
    began = perf_counter()
    chains, draws = arguments.count(chains, "chains"), arguments.count(draws, "draws")
    thin, warmup = arguments.count(thin, "thin"), WARMUP if warmup is None else arguments.count(warmup, "warmup", 0)
    problem = as_problem(problem)
    sampler = Langevin() if sampler is None else sampler
    if not isinstance(sampler, Langevin):
        raise TypeError(f"sampler is {sampler!r:.60}, expected an instance of Langevin.")
    if sampler.rate is None and warmup < 10:
        raise ValueError(f"warmup is {warmup}, expected at least 10 to tune the step. Or give Langevin(step=…).")
    if problem.constraints or problem.once:
        raise ValueError("problem has constraints or reads a stream, expected a cost on a manifold alone.")
    dtype = arguments.check_place(device, dtype, executor)
    adjusted, given = sampler.adjusted is None or bool(sampler.adjusted), given_on_device(problem, start)
    rng, starts = np.random.default_rng(seed), _starts(problem, start, chains)
    plan = _Plan(problem, sampler, adjusted, warmup, draws, thin, dtype, given if device is None else device == "cuda")
    with np.errstate(all="ignore"), cuda.explained():  # proposals may leave the cost's domain
        first = plan.first(starts, rng)
        size = sum(x.size for x in trees.leaves(first.point))
        arguments.check_size(chains * (draws + 8) * size, f"{chains} chains of {draws} draws of {size} numbers")
        effort = size if sampler.rows(problem, adjusted) else work(first.objective) or math.inf
        count = 1 if first.objective.device else min(math.ceil(min(chains * effort / _TOGETHER, chains)), _GROUPS)
        if count == 1:
            groups = [plan.run(first, starts, chains, progress)]
        else:
            parts, entropy = np.array_split(np.arange(chains), count), int(rng.integers(2**63))
            tasks = [(_of_chains(starts, part), len(part), [i, entropy]) for i, part in enumerate(parts)]
            groups = _gathered(partial(plan.afresh, not executor and progress), tasks, executor, draws)
    columns = zip(*(group.arrays for group in groups))
    cost, *arrays = (parts[0] if len(parts) == 1 else xp.concatenate(parts) for parts in columns)
    point, cost = trees.place((first.objective.build(arrays), -cost if problem.maximize else cost), given)
    weights = [len(group.arrays[0]) for group in groups]
    acceptance, step = np.average([(group.acceptance, group.step) for group in groups], 0, weights).tolist()
    evaluations = sum(group.evaluations for group in groups)
    return Samples(problem, point, cost, acceptance, step, adjusted, evaluations, perf_counter() - began)


class _Group(NamedTuple):
    arrays: list[Any]  # the costs and the points' arrays
    acceptance: float
    step: float
    evaluations: int


@dataclass(frozen=True)
class _Plan:
    problem: Problem
    sampler: Langevin
    adjusted: bool
    warmup: int
    draws: int
    thin: int
    dtype: Any
    device: bool

    def first(self, starts: Point | None, rng: np.random.Generator) -> Evaluation:
        begin = unevaluated_start if self.sampler.rows(self.problem, self.adjusted) else first_evaluation
        one = None if starts is None else trees.apply(lambda x: x[0], starts)
        return begin(self.problem, one, rng, self.dtype, self.device)

    def afresh(self, progress: bool | None, task: tuple[Point | None, int, Any]) -> _Group:
        starts, chains, seed = task
        with np.errstate(all="ignore"):
            return self.run(self.first(starts, np.random.default_rng(seed)), starts, chains, progress)

    def run(self, first: Evaluation, starts: Point | None, chains: int, progress: bool | None) -> _Group:
        rows, steps = self.sampler.rows(self.problem, self.adjusted), self.warmup + self.draws * self.thin
        size = sum(x.size for x in trees.leaves(first.point))
        kind = _engine(first, steps * (2000 + chains * size))
        engine = kind(first.objective, first.point, chains, rows)
        engine.costs.planned = steps
        engine.check(self.adjusted)
        walk = Walk(self.sampler, engine, engine.spread(first, starts), self.adjusted, self.warmup, self.warmup)
        arrays = _draw(walk, self.warmup, self.draws, self.thin, Progress(progress, steps), perf_counter())
        interrupted = arrays[0].shape[1] < self.draws  # perhaps in the middle of a step
        if not (rows or interrupted or engine.costs.holds(walk.at.arrays, [walk.at.cost])):
            raise ValueError("cost gave another value at the same point, expected a fixed function of the point.")
        accepted = float(engine.accepted.sum()) / (chains * (walk.done - self.warmup)) if self.adjusted else 1.0
        return _Group(arrays, accepted, walk.step, first.objective.evaluations)


def _of_chains(starts: Point | None, chains: np.ndarray) -> Point | None:
    return None if starts is None else trees.apply(lambda x: x[chains] if len(x) > 1 else x, starts)


def _gathered(run: Callable[[Any], _Group], tasks: list[Any], executor: Any, draws: int) -> list[_Group]:
    """After Ctrl-C, the groups that are whole; or if none is, the draws that the first has."""
    groups: list[_Group] = []
    with side_by_side(executor, run, tasks) as results:
        try:
            for group in results:
                if group.arrays[0].shape[1] < draws:
                    return groups or [group]
                groups.append(group)
        except KeyboardInterrupt:
            if not groups:
                raise
    return groups


def _starts(problem: Problem, start: Point | None, chains: int) -> Point | None:
    """With a leading axis: of one, or of one a chain."""
    if start is None:
        return None
    try:
        return trees.apply(lambda x: x[None], problem.as_point(start, "start"))
    except ValueError as error:
        try:
            return problem.manifold.as_point(start, "start", (chains,))
        except ValueError as other:
            raise (other if "shape" in str(error) and "shape" not in str(other) else error) from None


def _engine(first: Evaluation, draws: float) -> type[Chains]:
    """The compiled chains, where they apply and the run draws enough numbers to repay loading them."""
    (motion, *others), x = motions(first.objective.manifold), trees.leaves(first.point)[0]
    plain = type(motion.manifold) is Euclidean or type(first.objective.manifold) is Sphere
    if others or not plain or type(x) is not np.ndarray or draws < COMPILED:
        return Chains
    from .solvers.langevin.fused import FusedChains

    return FusedChains


def _draw(walk: Walk, warmup: int, draws: int, thin: int, progress: Progress, began: float) -> list[Any]:
    """The costs and the points' arrays, with the axes (chains, draws, …)."""
    kept, count = [xp.zeros((draws, *x.shape), x) for x in (walk.at.cost, *walk.at.arrays)], 0

    def report(at: Place) -> tuple[int, float, float, float]:
        return walk.done, float(at.cost.mean()), xp.length(at.gradient) / len(at.cost) ** 0.5, perf_counter() - began

    def run(steps: int) -> Place:
        end = walk.done + steps
        while left := end - walk.done:
            at = walk.advance(min(left, _LOOK - walk.done % _LOOK))
            if not walk.done % _LOOK:
                _check_finite(walk, at.cost)
                if perf_counter() - began >= progress.due:
                    progress.update(*report(at))
        return walk.at

    try:
        run(warmup)
        walk.chains.accepted[:] = 0
        while count < draws:
            at = run(thin)
            for table, x in zip(kept, (at.cost, *at.arrays)):
                table[count] = x
            count += 1
        _check_finite(walk, kept[0])
    except KeyboardInterrupt:
        if not count:
            raise
    finally:
        progress.close(*report(walk.at))
    return [table[:count].swapaxes(0, 1) for table in kept]


def _check_finite(walk: Walk, costs: Any) -> None:
    if not (walk.at.finite.all() and xp.isfinite(costs).all()):
        raise ValueError(
            f"step is {walk.step:.3g}, at which an unadjusted chain diverged or left the cost's domain within"
            f" {walk.done} steps. Take a shorter one, or the adjusted chain."
        )

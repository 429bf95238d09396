"""Finding the quickest of a peer's solvers on one case, with as few runs as will tell."""

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from problems import Instance

from .timing import timed

FALL = 1e-6  # of the gradient norm
GAP = 1e-8  # the share of the first gap in cost that may remain at the optimum
BUDGET = 0.06  # for `timed`
LONG = 0.3  # a run of this many seconds is not repeated


class Trial(NamedTuple):
    name: str
    size: str
    case: Instance
    start: Any
    cap: float  # the seconds that a peer's run may take

    def is_optimal(self, cost):
        first = self.case.cost(*self.start) if isinstance(self.start, tuple) else self.case.cost(self.start)
        return abs(cost - self.case.optimum) <= GAP * (first - self.case.optimum)


class Outcome(NamedTuple):
    seconds: float  # infinite if no solver arrives
    solver: str
    evaluations: int
    cost: float


class Watch:
    """Counts the calls of the functions that it wraps, and ends the run by an exception at the cap."""

    def __init__(self, cap):
        self.calls, self.cap, self.began = 0, cap, perf_counter()

    def seconds(self):
        return perf_counter() - self.began

    def __call__(self, function):
        def watched(*arguments):
            self.calls += 1
            if self.seconds() > self.cap:
                raise TimeoutError
            return function(*arguments)

        return watched


def race(trial, runs, failures):
    """The outcome of the quickest of `runs`, a dict with the likeliest winners first.

    A run takes a wrapper for the functions that it evaluates, and returns its last cost and whether its gradient has
    fallen far enough. One that gives up sooner counts too, if it is at the optimum. Each gets one try, capped at 1.2
    times the best so far, and at a quarter of the trial's cap once three have failed. Those after the
    third are skipped if there is a winner and two caps' time has gone. Only the winner is then timed.
    """
    best, whole = Outcome(np.inf, "none arrives", 0, np.nan), Watch(2 * trial.cap)
    with np.errstate(all="ignore"):
        for place, (name, run) in enumerate(runs.items()):
            if place >= 3 and whole.seconds() > whole.cap and best.evaluations:
                break
            watch = Watch(min(1.2 * best.seconds, trial.cap if place < 3 or best.evaluations else trial.cap / 4))
            try:
                cost, has_fallen = run(watch)
            except (TimeoutError, ArithmeticError, *failures):
                continue
            if (seconds := watch.seconds()) < best.seconds and (has_fallen or trial.is_optimal(cost)):
                best = Outcome(seconds, name, watch.calls, float(cost))
        if best.seconds < LONG:
            best = best._replace(seconds=timed(lambda: runs[best.solver](lambda function: function), BUDGET)[0])
    return best

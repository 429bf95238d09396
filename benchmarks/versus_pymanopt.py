"""`problems/` with our default solver, against pymanopt with three kinds of derivative, and against geoopt.

All go from the same start until the gradient norm has fallen by 1e-6. Our evaluations are gradients, each with its
cost, and Hessian products. pymanopt's are its calls of the cost, the gradient and the Hessian product, and geoopt's are
gradients. The huge sizes run only when asked for by that word.
"""

import gc
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np

import manifolds_nc as mnc
from problems import CASES, SIZES, instance, spheres

from .pymanopt_peers import best, with_autograd, with_hand, with_jax
from .race import BUDGET, FALL, Outcome, Trial
from .timing import header, milliseconds, row, timed, verdict

# Each peer's function from a trial to an outcome, and our targets for the geometric mean and for the worst case.
PEERS = {
    "autograd": (partial(best, with_autograd), 10, 3),
    "jax": (partial(best, with_jax), 4, 1.5),
    "by hand": (partial(best, with_hand), 3, None),
    "geoopt": (lambda trial: import_module("benchmarks.geoopt_peer").best(trial), 3, None),
}
CAPS = {"small": 1, "large": 3, "huge": 30, "500 points": 12}  # seconds


def trial_of(name, size, seed=0):
    case = spheres.thomson(500) if (name, size) == ("thomson", "500 points") else instance(name, size, seed)
    return Trial(name, size, case, case.manifold.random_point(np.random.default_rng([seed, 2])), CAPS[size])


def trials(word="", seed=0):
    sizes = SIZES if "huge" in word else SIZES[:2]
    for name, size in [*((name, size) for name in CASES for size in sizes), ("thomson", "500 points")]:
        if word in f"pymanopt {name} {size}":
            yield trial_of(name, size, seed)


def theirs(peer, trial):
    """The `Outcome` of a peer's best solver, or None if the peer lacks the manifold."""
    return PEERS[peer][0](trial)


def ours(trial, solver=None):
    case, start = trial.case, trial.start
    tol = FALL * mnc.solve(case.problem(), start=start, max_iterations=0).gradient_norm
    seconds, result = timed(lambda: mnc.solve(case.problem(), solver, start=start, tol=tol, seed=0), 2 * BUDGET)
    return Outcome(
        seconds if result.converged else np.inf, type(result.solver).__name__, result.evaluations, result.cost
    )


def cell(trial, outcome):
    """Milliseconds, then the solver and its evaluations, and the cost unless that is known to be the least."""
    if outcome is None:
        return "no such manifold"
    if outcome.seconds == np.inf:
        return "does not arrive"
    solver = "".join(filter(str.isupper, outcome.solver)) if outcome.solver.isalpha() else outcome.solver
    cost = "" if trial.is_optimal(outcome.cost) else f", cost {outcome.cost:.9g}"
    return f"{milliseconds(outcome.seconds)} ({solver}, {outcome.evaluations}{cost})"


def summarise(peer, ratios):
    _, mean_target, each_target = PEERS[peer]
    ranked = sorted((ratio, name) for name, ratio in ratios.items() if ratio < np.inf)
    print(f"\nAgainst {peer}: {len(ranked)} cases, and {len(ratios) - len(ranked)} on which it does not arrive.")
    if ranked:
        verdict("Geometric mean", ranked[0][0] and geometric_mean([ratio for ratio, _ in ranked]), mean_target)
        if each_target:
            verdict("Worst case", ranked[0][0], each_target)
        print("\nWorst first: " + "; ".join(f"{name} {ratio:.2f}x" for ratio, name in ranked[:10]))


def main(word, seed):
    ratios = {peer: {} for peer in PEERS if peer != "geoopt" or find_spec("geoopt")}
    savings = []
    for trial in trials(word, seed):
        if not ratios["autograd"]:
            columns = [column for peer in ratios for column in (peer, "ratio")]
            header("Against pymanopt and geoopt: ms (solver, evaluations)", "problem", "ours", *columns)
        name, mine = f"{trial.name}, {trial.size}", ours(trial)
        cells = [cell(trial, mine)]
        savings.append(mine.seconds / ours(trial, mnc.LBFGS(leave_saddles=False)).seconds)
        for peer, found in ratios.items():
            if outcome := theirs(peer, trial):
                found[name] = outcome.seconds / mine.seconds
            cells += [cell(trial, outcome), f"{found[name]:.1f}" if found.get(name, np.inf) < np.inf else ""]
        row(name, *cells)
        gc.collect()
        gc.freeze()  # or every later collection, timed or not, would walk through JAX and PyTorch
    for peer, found in ratios.items():
        if found:
            summarise(peer, found)
    if savings:
        print(f"\nWith no probe for saddles, as after a random start, we are {geometric_mean(savings):.2f}x as fast.")

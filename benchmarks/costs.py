"""`problems/` at ten times the large size and in float32, and one gradient in each of its forms beside JAX's."""

from time import perf_counter

import numpy as np

import manifolds_nc as mnc
from manifolds_nc.autodiff import loops
from manifolds_nc.backend import trees
from problems import CASES

from .pymanopt_peers import translated
from .timing import header, milliseconds, row, timed, verdict
from .versus_pymanopt import ours, theirs, trial_of

FUSED = [("thomson", "500 points"), ("independent_components", "large")]
FUSED += [(name, "huge") for name in ("entropic_transport", "ranking", "multidimensional_scaling")]
FUSED += [("matrix_completion", "huge")]
KERNEL_TARGET = 2


def gradient(name, size, seed):
    import jax

    jax.config.update("jax_enable_x64", True)
    trial = trial_of(name, size, seed)
    derivatives, arrays = trial.case.problem().derivatives(trial.start), trees.leaves(trial.start)
    expected = derivatives.evaluate(*arrays)
    program, began = derivatives.program, perf_counter()
    fused = derivatives.compile(*loops.fuse(*program))
    fused(*arrays)
    compiling = perf_counter() - began
    cost = translated(trial.case.cost, jax.numpy, jax.nn.logsumexp)
    jitted = jax.jit(jax.value_and_grad(cost, tuple(range(len(arrays)))))
    forms = derivatives.compile(*program), fused, lambda *x: list(map(np.asarray, jax.tree.leaves(jitted(*x))))
    seconds = []
    for form in forms:
        form(*arrays)
        time, found = timed(lambda form=form: form(*arrays), 0.3)
        assert all(np.allclose(a, b, 1e-9, 1e-9 * abs(b).max()) for a, b in zip(found, expected, strict=True))
        seconds.append(time)
    turn = loops.break_even(program[0], program[2], np.inf)
    ratios = (f"{seconds[2] / time:.1f}" for time in seconds[:2])
    row(f"{name}, {size}", *map(milliseconds, seconds), *ratios, f"{turn:.0f}", f"{compiling:.1f}")
    return seconds[0] / seconds[1]


def growth(name, seed):
    large, huge = (trial_of(name, size, seed) for size in ("large", "huge"))
    before, after = ours(large), ours(huge)
    if after.seconds == np.inf:
        return row(name, "does not arrive", after.evaluations, "", "", "")
    # On two cores JAX hangs in its long batches of inverses.
    peer = np.inf if name == "covariance_field" else theirs("jax", huge).seconds
    start, cells = trees.apply(np.float32, huge.start), []
    for case, point in (huge.case, huge.start), (huge.case.astype(np.float32), start):
        seconds, result = timed(lambda c=case, x=point: mnc.solve(c.problem(), start=x, max_iterations=10), 0.1)
        cells.append(seconds / result.evaluations)
    rise = after.seconds / after.evaluations / (before.seconds / before.evaluations)
    ratio = f"{peer / after.seconds:.2f}" if peer < np.inf else ""
    row(name, milliseconds(after.seconds), after.evaluations, f"{rise:.1f}", f"{cells[1] / cells[0]:.2f}", ratio)


def main(word, seed):
    if cases := [case for case in FUSED if word in f"fused {case[0]}"]:
        columns = (
            "arrays, ms",
            "loops, ms",
            "jax.jit, ms",
            "arrays' ratio",
            "loops' ratio",
            "turns after",
            "compiles, s",
        )
        header("One cost and gradient", "problem", *columns)
        verdict("Loops against arrays, worst case", min(gradient(*case, seed) for case in cases), KERNEL_TARGET)
    if names := [name for name in CASES if word in f"growth {name}"]:
        columns = "ours, ms", "evaluations", "growth of each", "float32 over float64", "ratio to pymanopt with JAX"
        header("At ten times the arithmetic", "problem", *columns)
    for name in names:
        growth(name, seed)

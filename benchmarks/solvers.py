"""Our own solvers on `problems/`, by which the default is chosen."""

from statistics import geometric_mean

import manifolds_nc as mnc

from .timing import header, row
from .versus_pymanopt import ours, trials

SOLVERS = [mnc.LBFGS(), mnc.ConjugateGradient(), mnc.TrustRegions()]


def main(word, seed):
    if word not in "solvers":
        return
    times = [[ours(trial, solver).seconds for solver in SOLVERS] for trial in trials("", seed)]
    header("Our solvers", "solver", "time over the quickest's, geometric mean", "at worst", "quickest on")
    for i, solver in enumerate(SOLVERS):
        ratios = [each[i] / min(each) for each in times]
        row(type(solver).__name__, f"{geometric_mean(ratios):.2f}", f"{max(ratios):.1f}", ratios.count(1))

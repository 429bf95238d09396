"""Our own solvers on `problems/`, by which the default is chosen."""

from statistics import geometric_mean

import manifolds_nc as mnc

from .timing import header, row
from .versus_pymanopt import cases, ours

SOLVERS = [mnc.LBFGS(), mnc.ConjugateGradient(), mnc.TrustRegions()]


def main(word, seed):
    if word not in "solvers":
        return
    times = [[ours(case, start, solver)[0] for solver in SOLVERS] for _, case, start in cases("", seed)]
    header("Our solvers", "solver", "time over the quickest's, geometric mean", "at worst", "quickest on")
    for i, solver in enumerate(SOLVERS):
        ratios = [each[i] / min(each) for each in times]
        row(type(solver).__name__, f"{geometric_mean(ratios):.2f}", f"{max(ratios):.1f}", ratios.count(1))

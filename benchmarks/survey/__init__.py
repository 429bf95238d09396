"""Every solver, model, certificate, reader, estimator and diagnostic, at a small size, a usual one and ten times that.

A first call warms up, and set-up is included. A ratio is the best peer's time over ours, in float64. Each peer gets
the loosest of its settings whose answer passes the check that ours must pass.
"""

import time
import warnings
from collections import deque

import numpy as np

import manifolds_nc as mnc

from ..operations import flat, quickly
from ..timing import header, milliseconds, row
from . import models, solvers, tools

BUDGET = 0.1
CASES = solvers.CASES | models.CASES | tools.CASES


def ours(trial, dtype, label):
    """The seconds of the call, and of `result.certificate` where there is one."""
    results = deque(maxlen=3)  # a result computes its certificate only once
    seconds = quickly(lambda: results.append(trial.run()), BUDGET)[0]
    answer, proofs = results[-1], []
    if isinstance(answer, mnc.Result):
        assert answer.status.name in trial.endings.split(), (label, answer.message)
        for result in results:
            began = time.perf_counter()
            if result.certificate:
                proofs.append(time.perf_counter() - began)
        assert not proofs or answer.certificate.relative_gap <= trial.gap, (label, answer.certificate)
        answer = answer.point
        assert isinstance(answer, dict) or flat(answer).dtype == dtype, label
    assert trial.right(answer), label
    return seconds, min(proofs, default=None)


def best_peer(trial):
    best = (np.inf, "none arrives")
    for name, calls in trial.peers.items():
        with warnings.catch_warnings(action="ignore"):  # a loose setting may say that it is one
            if call := next((call for call in calls if trial.right(call())), None):
                best = min(best, (quickly(call, BUDGET / 4)[0], name))
    return best


def survey(name, seed):
    case, times, ratios = CASES[name], [], []
    sizes = case.small, case.usual, 10 * case.usual
    for n, dtype in [(n, np.float64) for n in sizes] + [(sizes[-1], np.float32)] * case.float32:
        trial = case.build(n, dtype, np.random.default_rng(seed))
        times.append(ours(trial, dtype, (name, n, dtype)))
        if trial.peers and dtype is np.float64:
            theirs, peer = best_peer(trial)
            ratios.append(f"{theirs / times[-1][0]:.2g} {peer}" if theirs < np.inf else peer)
    for title, seconds, peers in zip((name, "… its certificate"), zip(*times), (ratios, [])):
        if all(seconds):
            cells = [*map(milliseconds, seconds), ""][:4]
            row(title, ", ".join(map(str, sizes)), *cells, "; ".join(peers))


def main(word, seed):
    if names := [name for name in CASES if word in f"survey {name}"]:
        header("Survey, ms", "case", "n", "small", "usual", "ten times", "that in float32", "ratios to the best peer")
    for name in names:
        survey(name, seed)

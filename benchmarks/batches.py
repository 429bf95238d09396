"""Batched `dist`, `exp` and `log` against pyRiemann's and geomstats' quickest way to the same answer.

Each peer gets the points in its own form, converted beforehand. `Stiefel` is absent: geomstats has another metric.
"""

from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy.spatial.transform import Rotation

import manifolds_nc as mnc

from .operations import quickly
from .timing import header, milliseconds, row, verdict

TARGET, BUDGET, METHODS = 2, 0.02, ("dist", "exp", "log")
METRICS = {"affine-invariant": "riemann", "log-euclidean": "logeuclid", "bures-wasserstein": "wasserstein"}
CASES = [
    *[(mnc.SPD(n, metric), count, metric) for metric in METRICS
      for n, count in [(2, 10_000), (3, 10_000), (22, 200), (64, 50)]],
    (mnc.Sphere(3), 10_000, None), (mnc.Sphere(100), 1000, None),
    (mnc.Hyperbolic(2), 10_000, None), (mnc.Hyperbolic(100), 1000, None),
    (mnc.SpecialOrthogonal(3), 10_000, None), (mnc.SpecialOrthogonal(22), 50, None),
    (mnc.Grassmann(22, 4), 50, None),
]  # fmt: skip


def geomstats_space(manifold, metric=None, method=None):
    """Its space for our manifold, the map to its points, and the factor from its lengths to ours."""
    vars(np).setdefault("trapz", np.trapezoid)  # geomstats 2.8 imports it, and NumPy 2.4 has dropped it
    from geomstats.geometry import grassmannian, hyperboloid, hypersphere, spd_matrices, special_orthogonal

    n = manifold.shape[0]
    match manifold:
        case mnc.SPD():
            name = dict(zip(METRICS, ["Affine", "LogEuclidean", "BuresWasserstein"]))[metric]
            space = spd_matrices.SPDMatrices(n, equip=False)
            space.equip_with_metric(getattr(spd_matrices, f"SPD{name}Metric"))
            return space, np.asarray, 1
        case mnc.Sphere():
            return hypersphere.Hypersphere(n - 1), np.asarray, 1
        case mnc.Hyperbolic():
            return hyperboloid.Hyperboloid(n - 1), np.asarray, 1
        case mnc.Grassmann():
            return grassmannian.Grassmannian(*manifold.shape), lambda x: x @ x.mT, 0.5**0.5
        case mnc.SpecialOrthogonal() if n == 3 and method != "exp":  # its logarithm of a matrix is far slower
            space = special_orthogonal.SpecialOrthogonal(3, "vector")
            return space, lambda x: Rotation.from_matrix(x).as_rotvec(), 2**0.5
        case mnc.SpecialOrthogonal():
            return special_orthogonal.SpecialOrthogonal(n), np.asarray, 2**0.5


def geomstats_ways(manifold, metric, x, v, y):
    """The method, a call, and the answer that it must give."""
    for method in METHODS:
        space, convert, factor = geomstats_space(manifold, metric, method)
        a, b, u = convert(x), convert(y), v
        if convert is not np.asarray:  # the map's derivative
            u = (convert(manifold.exp(x, 1e-7 * v)) - convert(manifold.exp(x, -1e-7 * v))) / 2e-7
        given, answer = {"dist": (b, manifold.dist(x, y) / factor), "exp": (u, b), "log": (b, u)}[method]
        yield method, partial(getattr(space.metric, method), given, a), answer


def pyriemann_ways(manifold, metric, x, v, y):
    if not metric:
        return
    from pyriemann.geometry import distance, tangentspace

    name, lengths = METRICS[metric], manifold.dist(x, y)
    yield "dist", partial(getattr(distance, f"distance_{name}"), y, x), lengths
    if x.ndim == 2 and name != "wasserstein":
        yield "dist", partial(distance.pairwise_distance, x[None], y, metric=name), lengths
    if x.ndim == 2 or name != "wasserstein":  # that one takes a single base point
        yield "exp", partial(getattr(tangentspace, f"exp_map_{name}"), v, x, Cm12=True), y
    yield "log", partial(getattr(tangentspace, f"log_map_{name}"), y, x, C12=True), v


PEERS = {"pyRiemann": pyriemann_ways, "geomstats": geomstats_ways}


def seconds_to(expected, call):
    seconds, found = quickly(call, BUDGET)
    error = abs(np.squeeze(found) - expected).max() / abs(expected).max()
    assert error < 1e-5, (call.func, error)
    return seconds


def main(word, seed):
    ratios = {}
    for manifold, count, metric in CASES:
        for base in [base for base in ("one", "batch") if word in f"batches {manifold} {metric} {base}"]:
            if not ratios:
                columns = [f"{method}{column}" for method in METHODS for column in (", ms", ": ratios")]
                header("Batches; ratios to " + " / ".join(PEERS), "manifold", "count", "base point", *columns)
            batch, rng = mnc.Power(manifold, count), np.random.default_rng(seed)
            x = (batch if base == "batch" else manifold).random_point(rng)
            if metric:
                v = manifold.log(x, batch.random_point(rng))
            else:  # short of the cut locus
                v = manifold.random_tangent_vector(np.broadcast_to(x, batch.shape), rng)
            y = manifold.exp(x, v)
            ours = {"dist": (y, manifold.norm(x, v)), "exp": (v, y), "log": (y, v)}
            ways, cells = {peer: [*find(manifold, metric, x, v, y)] for peer, find in PEERS.items()}, []
            for method, (given, expected) in ours.items():
                seconds, found = seconds_to(expected, partial(getattr(manifold, method), x, given)), {}
                for peer in PEERS:
                    if times := [seconds_to(answer, call) for name, call, answer in ways[peer] if name == method]:
                        found[peer] = min(times) / seconds
                cells += milliseconds(seconds), " / ".join(f"{found[p]:.1f}" if p in found else "–" for p in PEERS)
                for peer, ratio in [
                    *found.items(),
                    *[("the quicker of them on SPD", min(found.values()))] * bool(metric),
                ]:
                    ratios.setdefault(peer, []).append(ratio)
            row(manifold, count, base, *cells)
    for peer, found in ratios.items():
        verdict(f"Geometric mean against {peer} (worst case {min(found):.2f}x)", geometric_mean(found), TARGET)

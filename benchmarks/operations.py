"""Every public method of every manifold, at three sizes and in both precisions, beside pymanopt's.

A ratio is pymanopt's time over ours. Growth is that of our time from the usual size to ten times it, over that of the
work of the manifold's costliest method, so above 1 is worse than the mathematics needs.
"""

import time
import warnings
from collections import namedtuple
from contextlib import suppress
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from pymanopt import manifolds as peers

import manifolds_nc as mnc

from .timing import header, row

# Ours and pymanopt's from n; a small and a usual n; and the power of n by which the work grows.
MANIFOLDS = {
    "Euclidean(n)": (mnc.Euclidean, peers.Euclidean, 3, 10_000, 1),
    "Sphere(n)": (mnc.Sphere, peers.Sphere, 3, 10_000, 1),
    "Oblique(5, n)": (partial(mnc.Oblique, 5), partial(peers.Oblique, 5), 3, 1000, 1),
    "Stiefel(n, 5)": (partial(mnc.Stiefel, k=5), partial(peers.Stiefel, p=5), 10, 500, 1),
    "Grassmann(n, 5)": (partial(mnc.Grassmann, k=5), partial(peers.Grassmann, p=5), 10, 500, 1),
    "SpecialOrthogonal(n)": (mnc.SpecialOrthogonal, peers.SpecialOrthogonalGroup, 3, 20, 3),
    "SPD(n)": (mnc.SPD, peers.SymmetricPositiveDefinite, 3, 20, 3),
    "SPD(n, log-euclidean)": (partial(mnc.SPD, metric="log-euclidean"), None, 3, 20, 3),
    "SPD(n, bures-wasserstein)": (partial(mnc.SPD, metric="bures-wasserstein"), None, 3, 20, 3),
    "Positive(5, n)": (partial(mnc.Positive, 5), partial(peers.Positive, 5), 3, 1000, 1),
    "Simplex(n)": (mnc.Simplex, None, 3, 10_000, 1),
    "Hyperbolic(n)": (mnc.Hyperbolic, None, 2, 1000, 1),
    "Power(SpecialOrthogonal(3), n)": (
        partial(mnc.Power, mnc.SpecialOrthogonal(3)), lambda n: peers.SpecialOrthogonalGroup(3, k=n), 3, 30, 1,
    ),
    "Power(SPD(3), n)": (partial(mnc.Power, mnc.SPD(3)), lambda n: peers.SymmetricPositiveDefinite(3, k=n), 3, 100, 1),
    "Product(Sphere(n), Euclidean(n))": (
        lambda n: mnc.Product(mnc.Sphere(n), mnc.Euclidean(n)),
        lambda n: peers.Product([peers.Sphere(n), peers.Euclidean(n)]), 3, 10_000, 1,
    ),
    "Wasserstein(Euclidean(3), n)": (partial(mnc.Wasserstein, mnc.Euclidean(3)), None, 5, 100, 2),
}  # fmt: skip

# The arguments: points x and y, tangent vectors u and v at x, u's coordinates w, any arrays g and h, and a generator r.
METHODS = {
    "projection": "xg", "euclidean_to_riemannian_gradient": "xg", "euclidean_to_riemannian_hessian": "xghu",
    "inner_product": "xuv", "norm": "xu", "dist": "xy", "squared_dist": "xy", "exp": "xu", "log": "xy",
    "geodesic": "xu", "retraction": "xu", "transport": "xyv", "zero_vector": "x", "to_vector": "xu",
    "from_vector": "xw", "contains": "x", "nearest": "g", "random_point": "r", "random_tangent_vector": "xr",
    "gaussian_tangent_vector": "xr",
}  # fmt: skip
FREE = "retraction", "transport", "random_point", "random_tangent_vector"  # each library chooses its own

Case = namedtuple("Case", "manifold method n dtype")


def quickly(function, budget=0.004):
    """As `timed`, with no pause, for sweeps over thousands of short calls. A call above 50 budgets is made once."""
    seconds = []
    while len(seconds) < 100 and sum(seconds) < 50 * budget:
        if sum(seconds[1:]) > (budget if len(seconds) > 3 else 3 * budget):  # three calls outvote one pause
            break
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return median(seconds[1:] or seconds), result


def each(function, value):
    return tuple(each(function, part) for part in value) if isinstance(value, tuple | list) else function(value)


def flat(value):
    return np.concatenate([*map(flat, value)]) if isinstance(value, tuple | list) else np.ravel(value)


def arguments(manifold, rng):
    x = manifold.random_point(rng)
    u, v = (each(lambda a: 0.3 * a, manifold.random_tangent_vector(x, rng)) for _ in "uv")
    g, h = (each(lambda a: rng.standard_normal(a.shape), x) for _ in "gh")
    if isinstance(manifold, mnc.Grassmann):  # a cost that ignores the basis has a symmetric XᵀG
        g = x + manifold.projection(x, g)
    return {"x": x, "y": manifold.exp(x, u), "u": u, "v": v, "w": manifold.to_vector(x, u), "g": g, "h": h}


def pymanopt_time(manifold, peer, method, values, answer):
    """Its time, if it has the method, after checking the answer in float64."""
    x, skew = values["x"], isinstance(peer, peers.SpecialOrthogonalGroup)  # it holds a tangent X Ω as Ω
    given = [x.mT @ values[a] if skew and a in "uv" else values[a] for a in METHODS[method] if a != "r"]
    with suppress(AttributeError, NotImplementedError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "logm result may be inaccurate")  # in float32
        seconds, theirs = quickly(partial(getattr(peer, method), *given))
        if method not in FREE and flat(x).dtype == np.float64:
            if method == "exp":
                error = manifold.dist(answer, theirs)
            else:
                difference = flat(x @ theirs if skew and np.ndim(theirs) else theirs) - flat(answer)
                error = abs(difference).max() / max(abs(flat(answer)).max(), 1)
            assert error < 1e-6, (manifold, method, error)
        if method != "transport" or theirs is not given[-1]:  # in places it hands the vector back, which is no match
            return seconds


def measure(name, methods, seed):
    """Our seconds, and the ratios where pymanopt has the method, by case."""
    (build, build_peer, small, usual, _), seconds, ratios = MANIFOLDS[name], {}, {}
    for n in small, usual, 10 * usual:
        manifold, rng = build(n), np.random.default_rng(seed)
        doubles = arguments(manifold, rng)
        for dtype in "float64", "float32":
            values = {key: each(partial(np.asarray, dtype=dtype), a) for key, a in doubles.items()} | {"r": rng}
            for method in [method for method in methods if dtype == "float64" or METHODS[method] != "r"]:
                case = Case(name, method, n, dtype)
                seconds[case], answer = quickly(partial(getattr(manifold, method), *map(values.get, METHODS[method])))
                found = flat(answer)
                assert found.all() if method == "contains" else found.dtype == dtype and np.isfinite(found).all(), case
                if build_peer and (theirs := pymanopt_time(manifold, build_peer(n), method, values, answer)):
                    ratios[case] = theirs / seconds[case]
    return seconds, ratios


def worst(choose, figures):
    case = choose(figures, key=figures.get, default=None)
    return f"{figures[case]:.2f} `{case.method}`, n = {case.n}" if case else ""


def summary(name, seconds, ratios):
    *_, usual, power = MANIFOLDS[name]
    growth = {c: seconds[c] / seconds[c._replace(n=usual)] / 10**power for c in seconds if c.n > usual}
    single = {c: seconds[c] / seconds[c._replace(dtype="float64")] for c in seconds if c.dtype == "float32"}
    mean = f"{geometric_mean(ratios.values()):.2f}" if ratios else ""
    row(name, mean, worst(min, ratios), worst(max, growth), worst(max, single))


def main(word, seed):
    seconds, ratios = {}, {}
    for name in MANIFOLDS:
        if methods := [method for method in METHODS if word in f"operations {name} {method}"]:
            if not seconds:
                columns = "mean ratio", "worst ratio", "worst growth", "worst float32 / float64"
                header("Operations, beside pymanopt's", "manifold", *columns)
            found = measure(name, methods, seed)
            summary(name, *found)
            seconds, ratios = seconds | found[0], ratios | found[1]
    if seconds:
        listed = seconds if word not in "operations" else sorted(ratios, key=ratios.get)[:10]
        header("Every case" if listed is seconds else "The ten worst", *Case._fields, "ours, µs", "ratio")
        for case in listed:
            row(*case, f"{1e6 * seconds[case]:.1f}", f"{ratios[case]:.2f}" if case in ratios else "")

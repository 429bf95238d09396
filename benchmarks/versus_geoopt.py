"""One epoch of `SGD` and `Adam` on Stiefel against geoopt's, on the same loss, batches and step. It needs PyTorch."""

from importlib.util import find_spec

import autograd.numpy as np

import manifolds_nc as mnc

from .timing import header, milliseconds, row, timed, verdict

TARGET = 3
SIZES = [(20_000, 50, 5, 32), (20_000, 500, 20, 128)]  # rows, d, k, batch


def loss(X, rows):
    return ((rows - rows @ X @ X.T) ** 2).sum() / len(rows)


def by_geoopt(name, data, start, size):
    import geoopt
    import torch

    X, rows = geoopt.ManifoldParameter(torch.tensor(start), manifold=geoopt.EuclideanStiefel()), torch.from_numpy(data)
    optimizer = getattr(geoopt.optim, f"Riemannian{name}")([X], lr=0.01)
    for index in torch.randperm(len(rows)).split(size):
        optimizer.zero_grad()
        loss(X, rows[index]).backward()
        optimizer.step()
    return loss(X.detach().numpy(), data)


def compare(name, n, d, k, size, seed):
    data = np.random.default_rng(seed).standard_normal((n, d)) / np.sqrt(np.arange(1, d + 1))
    M, solver = mnc.Stiefel(d, k), getattr(mnc, name)(0.01, size, epochs=1)
    start = M.random_point(seed + 1)
    ours, result = timed(lambda: mnc.solve(mnc.FiniteSum(M, loss, data), solver, start=start, seed=0))
    by_geoopt(name, data[:size], start, size)  # PyTorch's first call takes seconds
    theirs, cost = timed(lambda: by_geoopt(name, data, start, size))
    costs = f"{result.cost:.3f}", f"{cost:.3f}"
    row(name, f"{d} x {k}", size, milliseconds(ours), milliseconds(theirs), *costs, f"{theirs / ours:.1f}")
    return theirs / ours


def main(word, seed):
    if word not in "geoopt":
        return
    if not find_spec("geoopt"):
        return print("\nTo time SGD and Adam beside geoopt, pip install geoopt, which brings PyTorch.")
    header("Against geoopt", "solver", "point", "batch", "ours, ms", "geoopt, ms", "our cost", "its cost", "ratio")
    verdict("Worst case", min(compare(name, *sizes, seed) for sizes in SIZES for name in ("SGD", "Adam")), TARGET)

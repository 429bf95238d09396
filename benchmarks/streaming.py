"""One pass of `Oja`: its error beside exact PCA's, its speed beside peers, and its memory on a 4 GB file."""

import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.decomposition import IncrementalPCA

import manifolds_nc as mnc
from problems import streams

from .timing import header, milliseconds, row, timed, verdict

ERROR_TARGET, JAX_TARGET, INCREMENTAL_TARGET, READ_TARGET, MEMORY_TARGET = 2, 2, 20, 3, 300e6


def errors(seed):
    header("Error after one pass", "spectrum", "d", "k", "rows", "exact PCA's sin²", "ours over that")
    ratios = []
    for spectrum in streams.SPECTRA:
        for d, k in ((30, 1), (100, 1), (30, 5)):
            # As few rows as bring exact PCA's expected error under 0.01, where a stream has the hardest time.
            values = streams.SPECTRA[spectrum](d, k)
            lead, rest = values[:k, None], values[k:]
            n = max(int(np.sum(lead * rest / (lead - rest) ** 2) / 0.008), 100)
            if n * d > 4e7:
                continue
            found = np.zeros(2)
            for trial in range(20 * seed, 20 * seed + 20):
                data = streams.rows(spectrum, n, d, k, trial) + 3
                X = mnc.solve(mnc.PCA(iter([data]), k), seed=trial).point
                found += streams.error(X), streams.error(streams.exact(data, k))
            ratios.append(found[0] / found[1])
            row(spectrum, d, k, n, f"{found[1] / 20:.2g}", f"{ratios[-1]:.2f}")
    print(
        f"\nWorst case: {max(ratios):.2f}, target {ERROR_TARGET}: {'met' if max(ratios) <= ERROR_TARGET else 'MISSED'}"
    )


def by_jax(data, start, steps):
    """Warm, with the data already in JAX's memory."""
    import jax

    jax.config.update("jax_enable_x64", True)

    def update(X, pair):
        a, step = pair
        Y = X + step * jax.numpy.outer(a, a @ X)
        return Y / jax.numpy.linalg.norm(Y) if X.shape[1] == 1 else jax.numpy.linalg.qr(Y)[0], None

    scan, arrays = jax.jit(lambda X, *pairs: jax.lax.scan(update, X, pairs)[0]), jax.device_put((start, data, steps))
    scan(*arrays).block_until_ready()
    return timed(lambda: scan(*arrays).block_until_ready())


def speed(dtype, d, k, seed):
    data = streams.rows("power law", 30_000_000 // d, d, k, seed).astype(dtype)
    start, step = mnc.Stiefel(d, k).random_point(seed).astype(dtype), lambda t: 30 / (t + 300)

    def textbook():
        return mnc.solve(mnc.PCA(iter([data]), k, center=False), mnc.Oja(step), start=start)

    textbook()  # our kernel is warm, as JAX's is
    given, result = timed(textbook)
    default = timed(lambda: mnc.solve(mnc.PCA(iter([data]), k), seed=0))[0]
    array = timed(lambda: mnc.solve(mnc.PCA(data, k), mnc.Oja(), seed=0))[0]
    read = timed(data.sum)[0]
    incremental = timed(lambda: IncrementalPCA(k).fit(data[: len(data) // 3]))[0] * 3  # its time is linear in the rows
    jax = np.nan
    if find_spec("jax"):
        jax, X = by_jax(data, start, step(np.arange(1, len(data) + 1)).astype(dtype))
        assert mnc.Grassmann(d, k).dist(np.asarray(X), result.point) < 1e-2
    row(dtype.__name__, d, k, *map(milliseconds, (given, default, array, read, jax, incremental)))
    return jax / given, jax / default, incremental / default, given / read * (k == 1), default / read * (k == 1)


def memory():
    with tempfile.TemporaryDirectory() as folder:
        data = np.lib.format.open_memmap(Path(folder) / "rows.npy", "w+", np.float32, (10**7, 100))
        for i in range(100):
            data[i * 10**5 : (i + 1) * 10**5] = streams.rows("power law", 10**5, 100, 10, i)
        tracemalloc.start()
        result = mnc.solve(mnc.PCA(data, 10), mnc.Oja(), seed=0)
        peak, error = tracemalloc.get_traced_memory()[1], streams.error(result.point)
        tracemalloc.stop()
    outcome = "met" if peak < MEMORY_TARGET else "MISSED"
    print(f"\nA 4 GB memory map, k = 10: {result.seconds:.1f} s, sin² {error:.1e}, {peak / 1e6:.0f} MB: {outcome}")


def main(word, seed):
    if word in "oja error":
        errors(seed)
    if word in "oja speed":
        columns = "given step", "default", "default, as an array", "data.sum()", "JAX scan", "IncrementalPCA"
        header("One pass over 30 million entries, ms", "type", "d", "k", *columns)
        cases = [(dtype, d, k) for dtype in (np.float32, np.float64) for d in (100, 1000) for k in (1, 10)]
        ratios = np.array([speed(*case, seed) for case in cases])
        verdict("Given step against JAX, worst case", ratios[:, 0].min(), JAX_TARGET)
        verdict("Default against JAX, worst case", ratios[:, 1].min(), JAX_TARGET)
        verdict("Default against IncrementalPCA, worst case", ratios[:, 2].min(), INCREMENTAL_TARGET)
        for name, column in ("given step", 3), ("default", 4):
            verdict(f"Three reads against k = 1, {name}, worst case", READ_TARGET / ratios[:, column].max(), 1)
    if word in "oja memory":
        memory()

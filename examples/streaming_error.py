"""How near does one pass over a stream come to exact PCA of the same rows?"""

import matplotlib.pyplot as plt
import numpy as np

import manifolds_nc as mnc

scales, counts = np.arange(1, 31) ** -0.5, 500 * 2 ** np.arange(8)
errors = np.zeros((20, 2, len(counts)))
for seed, (streaming, exact) in enumerate(errors):
    data = np.random.default_rng(seed).standard_normal((counts[-1], 30)) * scales
    batches = iter(np.split(data, counts[:-1]))
    points = mnc.solve(mnc.PCA(batches), seed=seed, keep_every=1).history["point"][1 : len(counts) + 1]
    streaming[:] = 1 - points[:, 0, 0] ** 2
    exact[:] = [1 - np.linalg.eigh(np.cov(data[:count].T))[1][0, -1] ** 2 for count in counts]

streaming, exact = errors.mean(axis=0)
slope = np.polyfit(np.log(counts), np.log(streaming), 1)[0]
print(f"Slope {slope:.2f}; theory gives -1. The last error is {streaming[-1] / exact[-1]:.2f} times exact PCA's")

figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
axes.loglog(counts, streaming, "o-", label="Oja, one pass")
axes.loglog(counts, exact, "s-", label="exact PCA")
axes.loglog(counts, 2 / counts, ":", color="black", label="slope of 1 / k")
axes.set(xlabel="rows k", ylabel="sin² error, mean of 20 streams", title="Streaming PCA")
axes.legend()
figure.savefig("streaming_error.png")

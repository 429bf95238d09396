"""With a constant step SGD levels off at its noise, while SVRG converges linearly."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import manifolds_nc as mnc

images, digits = load_digits(return_X_y=True)
model = mnc.LinearModel(images / 16 - 0.3, digits >= 5, loss="logistic", penalty=1e-3)
bound = mnc.solve(model).certificate.bound

figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
solvers = {
    "SGD, constant step": mnc.SGD(1.0, 16, epochs=30),
    "SGD, default falling step": mnc.SGD(batch_size=16, epochs=30),
    "SVRG, constant step": mnc.SVRG(1.0, 16, epochs=30),
}
for name, solver in solvers.items():
    result = mnc.solve(model, solver, seed=0, keep_every=1)
    print(f"{name}: {result.cost:.9f}; no weights beat {bound:.9f}")
    axes.semilogy([model.cost(w, *model.data) - bound for w in result.history["point"]], label=name)
axes.set(xlabel="epochs", ylabel="cost above the certified bound", title="Logistic regression on the digits")
axes.legend()
figure.savefig("sgd_and_svrg.png")

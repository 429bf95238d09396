"""The costs of `problems/` in plain NumPy, with derivatives worked out by hand, on the manifolds that pymanopt gets.

Each function is named after its case, and returns the cost, the Euclidean gradient and, where that takes a few lines,
the Hessian product. Its arguments are the arrays that the declared cost closes over, by name, and `cost`, which is that
cost bound to plain NumPy. Loops are vectorised and constants hoisted, but no cost is traded for a simpler problem.
"""

from . import free, orthogonal, positive

WRITTEN = vars(free) | vars(orthogonal) | vars(positive)

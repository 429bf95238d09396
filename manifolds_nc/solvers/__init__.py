"""One file an algorithm."""

from .conjugate_gradient import ConjugateGradient
from .gradient_descent import GradientDescent
from .lanczos import Lanczos
from .lbfgs import LBFGS
from .trust_regions import TrustRegions

__all__ = ["LBFGS", "ConjugateGradient", "GradientDescent", "Lanczos", "TrustRegions"]

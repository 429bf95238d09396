"""Ready problems, with their certificates and default solvers."""

from .linear import LinearModel
from .pca import PCA

__all__ = ["PCA", "LinearModel"]

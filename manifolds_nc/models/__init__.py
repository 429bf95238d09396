"""Ready problems, with their certificates and default solvers."""

from .pca import PCA

__all__ = ["PCA"]

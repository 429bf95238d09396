from .model import PCA

__all__ = ["PCA"]

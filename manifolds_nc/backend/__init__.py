"""The only place that knows which array library holds the numbers."""

from . import cuda, trees, xp
from .xp import Array, is_operator

__all__ = ["Array", "is_operator", "cuda", "trees", "xp"]

"""The only place that knows which array library holds the numbers."""

from . import trees, xp
from .xp import Array

__all__ = ["Array", "trees", "xp"]

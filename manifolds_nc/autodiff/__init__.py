"""A cost recorded once through autograd, and replayed as value, gradient and Hessian product.

`tape` records, `reverse` differentiates the record, `lowering` and `algebra` simplify it, `codegen` writes the code,
and `derivatives` decides when that code may be trusted.
"""

from .derivatives import Derivatives, scalar
from .primitives import piecewise_constant

__all__ = ["Derivatives", "piecewise_constant", "scalar"]

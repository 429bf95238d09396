"""A cost recorded once through autograd, and replayed as value, gradient and Hessian product.

`tape` records, `reverse` differentiates the record, and `lowering` simplifies it by `arithmetic` and `algebra`. `host`
or `device` arranges the graph for NumPy or CuPy, `loops` compiles parts of it for a long run, and `codegen` writes the
code. `derivatives` decides when that code may be trusted.
"""

from .derivatives import Derivatives, scalar
from .primitives import piecewise_constant

__all__ = ["Derivatives", "piecewise_constant", "scalar"]

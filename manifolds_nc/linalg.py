"""Matrix functions for use in costs. Their first and second derivatives hold at repeated eigenvalues too.

Each acts on the last two axes. `logm`, `sqrtm`, `powm` and `logdet` take symmetric matrices, and give NaN where an
eigenvalue lies outside the function's domain.
"""

from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import isbox

from . import spectral
from .autodiff.primitives import piecewise_constant, sparse_product
from .backend import Array, is_operator, xp
from .spectral import Spectral

__all__ = ["expm", "logdet", "logm", "matmul", "powm", "sqrtm"]


def logm(A: Array) -> Array:
    """The logarithm of a positive definite matrix."""
    return _function(spectral.LOG, A)


def sqrtm(A: Array) -> Array:
    """The symmetric square root of a positive semidefinite matrix."""
    return powm(A, 0.5)


def powm(A: Array, p: float) -> Array:
    """A symmetric matrix to a constant real power."""
    return _function(spectral.power(float(p)), A)


@primitive
def logdet(A: Array) -> Array:
    """The logarithm of the determinant of a positive definite matrix."""
    return 2 * xp.log(xp.diagonal(xp.cholesky(_symmetric(A)))).sum(axis=-1)


@primitive
def expm(A: Array) -> Array:
    """The exponential of any square matrix."""
    return xp.expm(xp.floating(A))


def matmul(A: Any, B: Any) -> Array:
    """`A @ B`, where one of the two may be a constant SciPy sparse matrix or linear operator."""
    if is_operator(A):
        return sparse_product(A, B)
    return sparse_product(B.T, A.T).T if is_operator(B) else anp.matmul(A, B)


def _symmetric(A: Array) -> Array:
    A = xp.floating(A)
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise ValueError(f"expected square matrices, found shape {A.shape}")
    S = xp.symmetric(A)
    # Far above rounding, so that only a matrix that is not meant to be symmetric fails.
    if xp.length(A - S) > xp.epsilon(A.dtype) ** 0.25 * xp.length(S):
        raise ValueError(
            "expected a symmetric matrix, found one that differs from its transpose by"
            f" {2 * float(abs(A - S).max()):.2g}. For inv(X) @ Y use W @ Y @ W with W = powm(X, -0.5), which has the"
            " same eigenvalues."
        )
    return S


@piecewise_constant
def _decompose(A: Array) -> tuple[Array, Array]:
    w, U = xp.eigh(_symmetric(A))
    if type(w) is np.ndarray and w.size and w.min() >= 0:
        return w, U
    # A singular matrix's zero eigenvalues come out with either sign.
    rounding = w.shape[-1] * xp.epsilon(w.dtype) * w[..., -1:]
    return xp.where((w < 0) & (w > -rounding), 0, w), U


def _function(f: Spectral, A: Array) -> Array:
    A = A if isbox(A) else xp.floating(A)
    return matrix_function(A, f, *_decompose(A))


# A is there to carry the derivative; its decomposition w, U is shared by all orders.


@primitive
def matrix_function(A: Array, f: Spectral, w: Array, U: Array) -> Array:
    return f.of(w, U)


@primitive
def matrix_function_derivative(A: Array, E: Array, f: Spectral, w: Array, U: Array) -> Array:
    return f.derivative(w, U, E)


@primitive
def matrix_function_second_derivative(A: Array, E: Array, F: Array, f: Spectral, w: Array, U: Array) -> Array:
    return f.second_derivative(w, U, E, F)


def _expm_adjoint(A: Array, G: Array) -> Array:
    """The upper right block of exp [[Aᵀ, G], [0, Aᵀ]]. G is scaled to size one, so that it adds no squarings."""
    n, T, size = A.shape[-1], anp.swapaxes(A, -1, -2), _size(G)
    block = anp.concatenate([anp.concatenate([T, G / size], -1), anp.concatenate([anp.zeros_like(T), T], -1)], -2)
    return expm(block)[..., :n, n:] * size


@piecewise_constant
def _size(G: Array) -> Array:
    size = abs(G).max(axis=(-2, -1), keepdims=True)
    return xp.where(size > 0, size, 1)


def _function_adjoint(G: Array, A: Array, f: Spectral, w: Array, U: Array) -> Array:
    """The gradient of the trace of f(A) is f'(A), which needs no divided differences."""
    if type(G) is np.ndarray and G.ndim == 2 and f.bend and np.array_equal(G, G[0, 0] * np.eye(len(G))):
        return G[0, 0] * matrix_function(A, f.derived, w, U)
    return matrix_function_derivative(A, G, f, w, U)


defvjp(matrix_function, lambda _, *args: lambda G: _function_adjoint(G, *args))
defvjp(
    matrix_function_derivative,
    lambda _, A, E, *rest: lambda G: matrix_function_second_derivative(A, E, G, *rest),
    lambda _, A, E, *rest: lambda G: matrix_function_derivative(A, G, *rest),
)
defvjp(
    logdet,
    lambda _, A: lambda g: anp.reshape(g, (*anp.shape(g), 1, 1)) * anp.linalg.inv(0.5 * (A + anp.swapaxes(A, -1, -2))),
)
defvjp(expm, lambda _, A: lambda G: _expm_adjoint(A, G))

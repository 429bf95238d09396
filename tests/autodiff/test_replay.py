"""A replayed cost gives autograd's numbers."""

import warnings

import autograd
import autograd.numpy as np
import autograd.scipy.special as special
import numpy
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import manifolds_nc as mnc
from manifolds_nc.autodiff import Derivatives
from manifolds_nc.autodiff.batching import steps_of


def agrees(cost, shapes, reference=None, replayed=True, hessian=True, dtype=float):
    """At the recording point and three others; results must also outlive later calls."""
    rng, derivatives, reference = numpy.random.default_rng(0), Derivatives(cost), reference or cost
    found, expected = [], []
    for _ in range(4):
        arrays, directions = ([rng.standard_normal(shape).astype(dtype) for shape in shapes] for _ in range(2))
        kept = [array.copy() for array in arrays]
        found += derivatives.evaluate(*arrays)
        with warnings.catch_warnings(action="ignore"):  # that an output is constant
            gradient = autograd.grad(lambda xs: reference(*xs))
            expected += [reference(*arrays), *gradient(tuple(arrays))]
            if hessian:
                product = derivatives.hessian(*arrays)
                found += product(*directions)
                product(*arrays)
                expected += autograd.make_vjp(gradient)(tuple(arrays))[0](tuple(directions))
        assert all(map(numpy.array_equal, arrays, kept))
    assert (derivatives.refusal is None) == replayed, derivatives.refusal
    for a, b in zip(found, expected, strict=True):
        assert numpy.shape(a) == numpy.shape(b)
        assert_allclose(a, b, rtol=0, atol=numpy.finfo(dtype).eps ** 0.6 * (1 + numpy.abs(b).max()))
    return found


def constant(n, seed):
    return numpy.random.default_rng(seed).standard_normal((n, n)) / n**0.5


def rows(x):
    return numpy.random.default_rng(1).integers(-len(x), len(x), len(x))


# Each takes square matrices to one of the same size.
UNARY = [
    np.sin,
    np.tanh,
    np.abs,
    lambda x: -x,
    lambda x: x.T,
    lambda x: 2.5 * x,
    lambda x: x / 3,
    lambda x: 1 - x,
    lambda x: 0 * x + x,
    lambda x: x**2 / 3,
    lambda x: np.tanh(x) ** 3,
    lambda x: (1 + x * x) ** -1.5,
    lambda x: 1 / (2 + np.cos(x)),
    lambda x: np.sqrt(1 + x**2),
    lambda x: np.exp(-x * x),
    lambda x: x[::-1],
    lambda x: x[rows(x)],
    lambda x: x[:, rows(x)],
    lambda x: x[rows(x), rows(x)[::-1]] + x,
    lambda x: x[0] * x[:, -1:],
    lambda x: x[1, 0] * np.ones(x.shape),
    lambda x: x - np.mean(x, axis=0),
    lambda x: x * np.sum(x, axis=1, keepdims=True) / len(x),
    lambda x: x / np.linalg.norm(x + 0.1),
    lambda x: x * np.trace(x @ x.T) / x.size,
    lambda x: x @ constant(len(x), 0),
    lambda x: np.dot(constant(len(x), 1) + constant(len(x), 1).T, x),
    lambda x: np.eye(len(x)) @ x + np.eye(len(x)),
    lambda x: np.diag(np.diag(x)) + np.triu(x),
    lambda x: np.reshape(np.ravel(x.T), x.shape),
    lambda x: np.sum(x[:, None, :] * x[None, :2, :], axis=1),
    lambda x: np.maximum(x, 0.123) + np.clip(x, -0.51, 0.52),
    lambda x: np.where(x > 0.123, x, x * x),
    lambda x: x * np.sign(x - 0.123) + np.floor(x + 0.123),
    lambda x: x + x[np.argmax(x[:, 0] + 1e-3 * np.arange(len(x)))],
    lambda x: np.cumsum(x, axis=0) / len(x),
    lambda x: x - special.logsumexp(x, axis=1, keepdims=True),
    lambda x: np.linalg.inv(x @ x.T + np.eye(len(x))),
    lambda x: np.linalg.cholesky(x @ x.T + np.eye(len(x))),
    lambda x: x + x.T,
    lambda x: x[0][:, None] + x[0][None] - x.T @ x / len(x),
    lambda x: x @ np.diag(x[1]) + np.diag(np.diag(x @ constant(len(x), 0))) @ x,
    lambda x: x * np.trace(x @ x - x + constant(len(x), 0) @ x) / len(x),
    lambda x: x * np.trace(np.linalg.solve(x.T @ x + np.eye(len(x)), x)) / len(x),
    lambda x: x * np.mean(x @ x.T + (x @ x).T, axis=0) / len(x),
    lambda x: x + np.mean(x * x[0], axis=1) + np.mean(x * x[:, :1], axis=0),
    lambda x: 1 / np.sqrt(1 + x * x) + np.log(np.cosh(np.sin(x))) + np.logaddexp(x, 0.5),
    lambda x: x * np.mean(x[constant(len(x), 3) > 0]) + x[np.sort(rows(x)) // 2],
    lambda x: x * special.logsumexp(x) / 4 + special.logsumexp(x.T, 0),
]
BINARY = [
    lambda x, y: x + y,
    lambda x, y: x - y,
    lambda x, y: x * y,
    lambda x, y: x / (1 + y * y),
    lambda x, y: x @ y / len(x),
    lambda x, y: np.dot(x.T, y.T) / len(x),
    lambda x, y: np.outer(x @ y[0], y[:, 0] @ x) / len(x),
    lambda x, y: np.einsum("ij,kj->ki", x, y) / len(x),
    lambda x, y: np.einsum("ij,jk,ik->ik", x, y, x) / len(x),
    lambda x, y: np.einsum("ia,ja,ka,kj->ij", x[:, :2], y[:, :2], x[:, 1:3], y) / len(x),
    lambda x, y: np.einsum("ij,j->ji", x, y[0]) + np.einsum("ij,ik", x, y) / len(x),
    lambda x, y: (x - y) * (y - x).T,
    lambda x, y: np.tensordot(x, y, ([0], [1])) / len(x),
    lambda x, y: np.concatenate([x[:1], y[1:]]),
    lambda x, y: np.sum(np.stack([x, y]) @ x, axis=0) / len(x),
]
INDICES = st.integers(0, 5)
STEPS = st.tuples(st.sampled_from(range(len(UNARY) + len(BINARY))), INDICES, INDICES)


def expression(program, n):
    def cost(*values):
        for operation, i, j in program:
            x, y = values[-1 - i % len(values)], values[-1 - j % len(values)]
            values += (UNARY[operation](x) if operation < len(UNARY) else BINARY[operation - len(UNARY)](x, y),)
        return np.sum(values[-1] * constant(n, 2)) + np.mean(values[-2] * values[-3])

    return cost


@settings(max_examples=400)
@given(st.lists(STEPS, min_size=1, max_size=8), st.sampled_from([3, 3, 17, 66]))
def test_random_expressions(program, n):
    agrees(expression(program, n), [(n, n)] * 2)


A = constant(4, 0)
COSTS = {
    "python loop": lambda x: sum(x[i, j] ** 2 * x[j, i] for i in range(4) for j in range(i)),
    "iteration": lambda x: sum(np.sin(row) @ row for row in x),
    "array of boxes": lambda x: np.sum(np.array([[x[0, 0], 1.0], [x[1, 2] ** 3, x[3, 3]]]) ** 2),
    "argsort": lambda x: np.sum(x[0][np.argsort(x[1])] ** 2 * np.arange(4)),
    "sort": lambda x: np.sort(x[0]) ** 3 @ np.arange(4.0),
    "logic": lambda x: np.sum(x**2 * ((x > 0) & ~(x > 1) | (x < -1))),
    "count": lambda x: np.sum(x**3) / (1 + np.sum(x > 0)),
    "max": lambda x: np.max(x**2) + np.sum(np.min(x, axis=0) ** 2),
    "round": lambda x: np.sum((x - np.round(x)) ** 2),
    "eigh": lambda x: np.sum(np.linalg.eigh(x + x.T)[0] ** 3) + np.linalg.eigh(x @ x.T)[1][0, 0] ** 2,
    "svd": lambda x: np.sum(np.linalg.svd(x, compute_uv=False) ** 3),
    "slogdet": lambda x: np.linalg.slogdet(x)[1] + np.linalg.det(x),
    "solve": lambda x: np.sum(np.linalg.solve(x + 5 * np.eye(4), x @ A)),
    "moments": lambda x: np.std(x) + np.sum(np.var(x, axis=0)) + np.prod(x[0]),
    "complex": lambda x: np.sum(np.abs(np.fft.fft(x[0] + 1j * x[1])) ** 4),
    "kron": lambda x: np.sum(np.kron(x, x) ** 2) + np.sum(np.cross(x[0, :3], x[1, :3])),
    "tile": lambda x: np.sum(np.tile(x, 2) ** 3) + np.sum(np.repeat(x, 2, 0) * np.roll(x, 1)[0]),
    "zeros_like": lambda x: np.sum((np.zeros_like(x) + x) ** 3) / x.size,
    "linear": lambda x: np.sum(x * A),
    "identity": lambda x: x[0, 0],
    "constant mask": lambda x: np.sum(x[A > 0] ** 3),
    "power": lambda x: np.sum(2.0**x + (1 + x * x) ** x),
}
BRANCHING = {
    "if": lambda x: np.sum(x**2) if x[0, 0] > 0 else np.sum(x**3),
    "python max": lambda x: max(x[0, 0], x[1, 1]) ** 2,
    "getval": lambda x: np.sum(x**2) * autograd.tracer.getval(x)[0, 0],
    "_value": lambda x: np.sum(x**2) * getattr(x > 0, "_value", x > 0)[0, 0],
    "mask": lambda x: np.mean(x[x > 0] ** 3),
    "index of a constant": lambda x: np.sum(A[np.argmax(x[0])] * x**2),
    "slice to a count": lambda x: np.sum(x[: np.argmax(x[0]) + 1] ** 2),
    "int": lambda x: np.sum(x**2) * int(np.floor(x[0, 0])),
    "nonzero": lambda x: np.mean(x[np.nonzero(x > 0)] ** 2),
    "any": lambda x: np.sum(x**2) * (2 if np.any(x[0] > 0.7) else 1),
}


@pytest.mark.parametrize("name", COSTS)
def test_what_is_replayed(name):
    agrees(COSTS[name], [(4, 4)])


@pytest.mark.parametrize("name", BRANCHING)
def test_what_falls_back_to_autograd(name):
    agrees(BRANCHING[name], [(4, 4)], replayed=False)


def test_a_symmetric_matrix_is_multiplied_once_for_cost_and_gradient():
    S, derivatives = constant(200, 0) + constant(200, 0).T, Derivatives(lambda x: x @ S @ x)
    assert_allclose(derivatives.evaluate(x := S[0])[1], 2 * S @ x)
    assert [step.function for step in steps_of(derivatives.program)].count(numpy.matmul) == 1


BYTES = numpy.random.default_rng(0).integers(0, 256, (80, 80)).astype("u1")
NARROW = {
    "einsum of bytes": lambda x: np.einsum("ni,ni,ij->", BYTES, BYTES, x**2),
    "einsum of booleans": lambda x: np.einsum("ni,nj,ij->", BYTES > 99, BYTES > 9, x**2),
    "einsum of float32": lambda x: np.einsum("ni,nj,ij->", BYTES / np.float32(7), BYTES / np.float32(3), x**2),
    "diag": lambda x: np.sum(np.diag(BYTES @ x) ** 2) + np.trace((BYTES / np.float32(7)) @ x) ** 2,
    "reassociation": lambda x: (
        np.sum(np.sin(constant(80, 0).T @ x[:, :3])) + np.sum((BYTES[:, :3] @ x[:, :3].T) @ constant(80, 0)) ** 2
    ),
    "logaddexp": lambda x: np.sum(np.logaddexp(x, 0) * np.logaddexp(1, (x > 0).astype("u1") * 3).astype(float)),
    "factor": lambda x: np.sum(np.sin(np.float32(3) * (0.1 * x))),
}


@pytest.mark.parametrize("name", NARROW)
def test_data_of_a_narrower_type(name):
    agrees(NARROW[name], [(80, 80)])


def test_logsumexp_keeps_its_digits_near_zero():
    derivatives = Derivatives(special.logsumexp)
    for gap in 30.0, 40.0, 50.0:
        assert_allclose(derivatives.evaluate(np.array([0, -gap]))[0], np.exp(-gap), rtol=1e-12)


def test_long_sorted_indices():
    index = numpy.repeat([0, 2, 3, 7], 400)
    agrees(lambda x, X: np.sum(np.sin(x[index] * np.arange(1600))) + np.sum(X[index] ** 3), [(9,), (9, 2)])


def test_while_loops_fall_back():
    def cost(x):
        while np.sum(x**2) > 0.3:
            x = x / 1.5
        return np.sum(x**3)

    agrees(cost, [(3,)], replayed=False)


def test_a_cost_may_take_derivatives_itself():
    inner = autograd.grad(lambda y: np.sum(np.sin(y) * y[0]) + y[1] ** 2)
    agrees(lambda x: np.sum(inner(x) ** 2), [(3,)])


def test_float32_stays_float32():
    B = A.astype(np.float32)
    found = agrees(lambda x: np.mean(np.tanh(x @ B) ** 2) + np.trace(x) / 3, [(4, 4)], dtype=np.float32)
    assert {x.dtype for x in found} == {np.dtype(np.float32)}


def test_eigh_with_an_eigenvector_adjoint_that_is_zero_at_first():
    def cost(x):
        return np.maximum(x[0, 1], 0) * np.linalg.eigh(x + x.T)[1][0, 0] ** 2

    derivatives, x = Derivatives(cost), A - 5 * np.eye(4, k=1)
    for point in (x, x + 0.1, -x):
        assert_allclose(derivatives.evaluate(point)[1], autograd.grad(cost)(point), atol=1e-13)


@pytest.mark.parametrize(
    "kind", [scipy.sparse.csr_array, scipy.sparse.csc_matrix, scipy.sparse.coo_array, scipy.sparse.lil_matrix]
)
@pytest.mark.parametrize("branch", [False, True])
def test_sparse_matrices_inside_costs(kind, branch):
    def cost(S):
        return lambda x, X: x @ S @ x + np.sum((S @ X) ** 3) + np.sum((X.T @ S) ** 2) * (branch and x[0] > 0 and 2 or 1)

    agrees(cost(kind(np.triu(A))), [(4,), (4, 2)], cost(np.triu(A)), replayed=not branch)


def test_linear_operators_inside_costs():
    operator = aslinearoperator(A)
    agrees(lambda x: np.sum(mnc.linalg.matmul(operator, x) ** 3), [(4,)], lambda x: np.sum((A @ x) ** 3))


@pytest.mark.parametrize("axis", [None, 1, -1, (-2, -1), (2, 0)])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("branch", [False, True])
def test_norms_that_autograd_gets_wrong(axis, keepdims, branch):
    def cost(norm):
        return lambda x: np.sum(np.sin(x[0] / norm(x))) * (2 if branch and x[0, 0, 0] > 0 else 1)

    ours = cost(lambda x: np.linalg.norm(x, axis=axis, keepdims=keepdims))
    agrees(ours, [(3, 3, 3)], cost(lambda x: np.sqrt(np.sum(x * x, axis=axis, keepdims=keepdims))), replayed=not branch)


def test_a_rule_that_can_be_differentiated_only_once():
    softplus = autograd.extend.primitive(lambda x: numpy.logaddexp(0, x))
    autograd.extend.defvjp(softplus, lambda _, x: lambda g: g * scipy.special.expit(x))
    problem = mnc.Problem(mnc.Euclidean(3), lambda x: np.sum(softplus(x) - 0.3 * x))
    assert_allclose(mnc.solve(problem, mnc.TrustRegions(), seed=0).point, np.log(3 / 7))

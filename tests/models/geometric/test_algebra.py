"""Expressions against the same NumPy code on numbers."""

import pickle
import re

import autograd.numpy as anp  # noqa: F401
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import manifolds_nc as mnc

x, y = mnc.variables("x y")
v, M, X = mnc.variable("v", 3), mnc.variable("M", (2, 3)), mnc.spd_variable("X", 3)
A = np.array([[1.0, 0, 2], [0, 0, 0], [0.5, 3, 0], [1, 1, 1]])
SPARSE = scipy.sparse.csr_array(A)
POINT = {"x": 1.5, "y": 0.3, "v": np.array([0.5, 2, 3]), "M": np.arange(1.0, 7).reshape(2, 3)}


@pytest.mark.parametrize(
    "formula",
    [
        "3 * x**2 / y + 0 * y + 0.5", "np.sqrt(x + y) * np.float32(2)", "1 / (x + 2 * x)", "(x + y) * (x + v)",
        "v ** [1, -2, 0]", "(v + M) ** [[2], [0]]", "A @ v", "v @ A.T", "M @ A.T", "A @ M.T", "M @ v", "v @ v",
        "M @ M.T", "SPARSE @ v", "v @ SPARSE.T", "np.dot(A, v + x)", "[x, y, 1] @ v",
        "np.array([x, y]) * M.T", "M.sum(axis=0)", "np.sum(M, 1, keepdims=True)", "(M + x).prod(axis=1)", "np.prod(M)",
        "np.mean(M, axis=1)", "M[::-1, [2, 0]]", "(M + v)[1, 2]", "v[np.array([True, False, True])]", "sum(M)",
        "M.reshape(3, 2)[None]", "np.concatenate([v, [1, x], M[0] + y])", "np.vstack([M, v])", "np.roll(v, 1)",
        "(A @ v) ** 1.5", "(A @ v).prod()", "(M + v).sum() * (M * v + y).sum()", "v[:0].sum() + v[:0].prod()",
        "v * np.array(x)", "anp.array([x, y]) @ M", "np.sqrt(np.array([x, y])) @ M",
    ],
)  # fmt: skip
def test_expressions_agree_with_numpy(formula):
    found, expected = eval(formula), eval(formula, globals() | POINT)
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found.value(POINT), expected, 1e-12)


def trees():
    def grow(inner):
        pairs = st.tuples(inner, inner)
        forms = [
            "({} + {})",
            "({} * {})",
            "largest({}, {})",
            "({} / v + {} ** 0.7)",
            "(A[2] @ (v * {}) + np.prod(v + {}))",
        ]
        return st.builds(lambda form, pair: form.format(*pair), st.sampled_from(forms), pairs)

    return st.recursive(
        st.sampled_from(["x", "y**-1.5", "v", "M[1]", "v[0]", "(0 * x)", "(A[0] * y)"]), grow, max_leaves=7
    )


@settings(max_examples=80)
@given(trees())
def test_any_composition_agrees_with_numpy(formula):
    found, expected = (
        eval(formula, globals() | {"largest": mnc.maximum}),
        eval(formula, globals() | POINT | {"largest": np.maximum}),
    )
    np.testing.assert_allclose(found.value(POINT), expected, 1e-11)


def test_maximum_reduces_one_expression():
    np.testing.assert_allclose(mnc.maximum(M / v, axis=0).value(POINT), [8, 2.5, 2])
    assert mnc.maximum(M / v).value(POINT) == pytest.approx(8)


@pytest.mark.parametrize("inverted", [False, True])
def test_atoms_of_a_matrix(inverted, rng):
    S, B = mnc.SPD(3).random_point(rng) * 7, rng.normal(size=(4, 2, 3))
    Y, T, C = X.inv if inverted else X, np.linalg.inv(S) if inverted else S, B.swapaxes(1, 2)
    pairs = [
        (Y.det(), np.linalg.det(T)),
        (Y.det(B), np.linalg.det(B @ T @ C)),
        (Y.det(A[[0, 2, 3]]), np.linalg.det(A[[0, 2, 3]]) ** 2 * np.linalg.det(T)),
        (Y.trace(), np.trace(T)),
        (Y.trace(C @ B), np.trace(C @ B @ T, axis1=1, axis2=2)),
        (Y.quad(A), np.diag(A @ T @ A.T)),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found.value({"X": S}), expected, 1e-11)


def test_expressions_print_as_mathematics():
    assert str(2 * x**2 / (y * v[1]) + 0.5 + 0 * y) == "2*x^2/(y*v[1]) + 0.5"
    assert str(mnc.maximum(x, (x + y) ** 2) <= X.det()) == "max(x, (x + y)^2) <= det(X)"
    assert str(A[:2] @ v) == "[v[0] + 2*v[2], 0]"
    assert len(str(mnc.variable("long", 10**5).sum())) < 120


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x - y", "x - y"), ("x + -2 * y", "y * -2"), ("-A @ v", "negative"), ("x <= x + y", "x <= x + y"),
        ("x + y == 1", "x + y == 1"), ("x / (x + y)", "x + y is a sum"), ("(x + y) ** -1", "x + y is a sum"),
        ("x <= 0", "zero"), ("x * np.nan", "NaN"), ("v + M.T", "(3,) and (3, 2)"), ("A.T @ v", "(3, 4) and (3,)"),
        ("mnc.maximum(x, y) >= 1", "max(x, y) is convex"), ("X.trace() == 1", "tr(X) is convex"),
        ("X.quad(A[0]) >= 1", "convex"), ("mnc.GeometricProgram(1 / X.inv.trace())", "tr(X^-1)"),
        ("mnc.maximum(x, 1 / X.trace())", "tr(X) is convex"), ("mnc.GeometricProgram(x + y, maximize=True)", "x + y"),
        ("X.trace(np.diag([1, 1, -1e-9]))", "eigenvalue -1e-09"), ("X.det(np.ones((2, 3)))", "dependent"),
        ("X.quad([1, 2])", "shape (2,)"), ("mnc.GeometricProgram(v)", "shape (3,)"),
        ("mnc.GeometricProgram(0 * x)", "always 0"),
        ("mnc.GeometricProgram(x + mnc.variable('x'))", "named 'x'"), ("mnc.parameter('p', [1, 0])", "holds 0"),
        ("mnc.variable('w', 0)", "shape is 0"), ("mnc.variable('w', 10**10)", "limit"), ("x.value({'y': 1})", "'x'"),
        ("mnc.variable('a', (20_000, 1)) * mnc.variable('b', 20_000)", "limit"),
    ],
)  # fmt: skip
def test_what_is_not_convex_or_well_formed_is_refused(code, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        eval(code)


@pytest.mark.parametrize(
    "code",
    [
        "1 <= x <= 2",
        "x < 1",
        "x**y",
        "x * 'a'",
        "np.exp(x)",
        "np.cumsum(v)",
        "x >= A[0].dot(v)",
        "mnc.GeometricProgram(x, [True])",
    ],
)
def test_misuse_is_a_type_error(code):
    with pytest.raises(TypeError):
        eval(code)


@pytest.mark.parametrize("code", ["np.array([x, y]) <= 1", "np.array([v, v]).sum()", "np.array([x, y], float)"])
def test_a_numpy_array_of_expressions_that_cannot_work_is_told_what_does(code):
    with pytest.raises(TypeError, match="np.stack"):
        eval(code)


def test_a_long_sum_is_put_together_once(monkeypatch):
    w, joined, calls = mnc.variable("w", 5000), np.concatenate, []
    monkeypatch.setattr(np, "concatenate", lambda *args: calls.append(1) or joined(*args))
    total = pickle.loads(pickle.dumps(sum(w[i] for i in range(5000))))
    assert len(calls) < 10
    assert total.value({"w": np.arange(1.0, 5001)}) == pytest.approx(5000 * 5001 / 2)

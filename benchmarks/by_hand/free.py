"""Costs in Euclidean and hyperbolic space."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from .rows import adder, dots


def _softmax(Z):
    E = np.exp(Z - Z.max(axis=1, keepdims=True))
    return E / E.sum(axis=1, keepdims=True)


def _logsumexp(Z):
    top = Z.max(axis=1)
    return top + np.log(np.exp(Z - top[:, None]).sum(axis=1))


def hyperbolic_embedding(i, j, distances):
    def parts(Z):
        room, squares = 1 - dots(Z, Z), cdist(Z, Z, "sqeuclidean")
        rooms = room[i] * room[j]
        return room, squares, rooms, 1 + 2 * squares[i, j] / rooms

    def gradient(Z):
        room, squares, rooms, cosh = parts(Z)
        W = np.zeros_like(squares)
        W[i, j] = W[j, i] = 8 * (np.arccosh(cosh) - distances) / (np.sqrt(cosh**2 - 1) * rooms)
        return (W.sum(axis=1) + dots(W, squares) / room)[:, None] * Z - W @ Z

    return lambda Z: np.sum((np.arccosh(parts(Z)[-1]) - distances) ** 2), gradient


def phase_retrieval(cost, A, squares):
    def gradient(x):
        y = A @ x
        return 4 / len(A) * ((y * y - squares) * y @ A)

    return cost, gradient, lambda x, v: 4 / len(A) * ((3 * (A @ x) ** 2 - squares) * (A @ v) @ A)


def denoising(signal):
    def pull(own, steps):
        return 2 * own - 4 * np.diff(np.concatenate([[0], steps, [0]]))

    return (
        lambda x: np.sum((x - signal) ** 2) + 4 * np.hypot(1, np.diff(x)).sum(),
        lambda x: pull(x - signal, (steps := np.diff(x)) / np.hypot(1, steps)),
        lambda x, v: pull(v, np.diff(v) / np.hypot(1, np.diff(x)) ** 3),
    )


def ranking(cost, i, j, wins):
    def pull(s, flows):
        return np.bincount(i, flows, len(s)) - np.bincount(j, flows, len(s))

    def hessian(s, v):
        p = expit(s[i] - s[j])
        return pull(s, p * (1 - p) * (v[i] - v[j]))

    return cost, lambda s: pull(s, expit(s[i] - s[j]) - wins), hessian


def matrix_completion(i, j, entries):
    to_i, to_j = adder(i), adder(j, i.max() + 1)

    def gradient(U, V):
        U, V = U[i], V[j]
        r = 2 * (dots(U, V) - entries)[:, None]
        return to_i(r * V), to_j(r * U)

    def hessian(U, V, dU, dV):
        U, V, dU, dV = U[i], V[j], dU[i], dV[j]
        r, dr = 2 * (dots(U, V) - entries)[:, None], 2 * (dots(dU, V) + dots(U, dV))[:, None]
        return to_i(dr * V + r * dV), to_j(dr * U + r * dU)

    return lambda U, V: np.sum((dots(U[i], V[j]) - entries) ** 2), gradient, hessian


def canonical_polyadic(T):
    flat = T.reshape(len(T), -1)

    def parts(A, B, C):
        BC = (B[:, None] * C).reshape(-1, A.shape[1])
        return BC, A @ BC.T - flat

    def gradient(A, B, C):
        BC, E = parts(A, B, C)
        EA = 2 * (E.T @ A).reshape(len(B), len(C), -1)
        return 2 * (E @ BC), (EA * C).sum(axis=1), (EA * B[:, None]).sum(axis=0)

    return lambda A, B, C: np.vdot(E := parts(A, B, C)[1], E), gradient


def softmax_regression(rows, labels):
    def hessian(W, V):
        P, Z = _softmax(rows @ W), rows @ V
        return rows.T @ (P * (Z - dots(P, Z)[:, None])) / len(rows)

    return (
        lambda W: (_logsumexp(Z := rows @ W).sum() - np.vdot(labels, Z)) / len(rows),
        lambda W: rows.T @ (_softmax(rows @ W) - labels) / len(rows),
        hessian,
    )


def entropic_transport(prices, masses, blur):
    scaled = prices / blur

    def hessian(g, v):
        P = _softmax(g / blur - scaled)
        return (P.sum(axis=0) * v - P @ v @ P) / (blur * len(P))

    return (
        lambda g: blur * _logsumexp(g / blur - scaled).mean() - masses @ g,
        lambda g: _softmax(g / blur - scaled).mean(axis=0) - masses,
        hessian,
    )


def multidimensional_scaling(squares):
    def errors(x):
        return cdist(x, x, "sqeuclidean") - squares

    def pull(E, x):
        return 8 * (E.sum(axis=1)[:, None] * x - E @ x)

    def hessian(x, v):
        half = dots(x, v) - x @ v.T
        return pull(errors(x), v) + 2 * pull(half + half.T, x)

    return lambda x: np.vdot(E := errors(x), E), lambda x: pull(errors(x), x), hessian

"""Costs on spheres, orthonormal columns, rotations and subspaces."""

import numpy as np

from .rows import adder


def rayleigh(cost, A):
    return cost, lambda x: 2 * (A @ x), lambda x, v: 2 * (A @ v)


def thomson():
    def inverse_squares(X):
        squares = 2 - 2 * X.T @ X
        np.fill_diagonal(squares, np.inf)
        return 1 / squares

    def gradient(X):
        W = inverse_squares(X)
        return X @ (W * np.sqrt(W))

    def hessian(X, V):
        W, S = inverse_squares(X), X.T @ V
        cubes = W * np.sqrt(W)
        return V @ cubes + 3 * X @ (cubes * W * (S + S.T))

    return lambda X: np.sqrt(inverse_squares(X)).sum() / 2, gradient, hessian


thomson_pairs = thomson


def brockett(A, N):
    return lambda X: np.vdot(X @ N, A @ X), lambda X: A @ X @ (2 * N), lambda X, V: A @ V @ (2 * N)


def procrustes(cost, A, B):
    G, C = 2 * (A.T @ A), 2 * (A.T @ B)
    return cost, lambda R: G @ R - C, lambda R, V: G @ V


def joint_diagonalisation(cost, matrices, off):
    def gradient(X):
        MX = matrices @ X
        return 4 * (MX @ (off * (X.T @ MX))).sum(axis=0)

    def hessian(X, V):
        MX, MV = matrices @ X, matrices @ V
        S = X.T @ MV
        return 4 * (MV @ (off * (X.T @ MX)) + MX @ (off * (S + S.mT))).sum(axis=0)

    return cost, gradient, hessian


def rotation_synchronisation(cost, i, j, relative):
    to_i, to_j, back = adder(i), adder(j, i.max() + 1), relative.mT.copy()

    def gradient(R):
        E = R[i] - relative @ R[j]
        return 2 * (to_i(E) - to_j(back @ E))

    return cost, gradient, lambda R, V: gradient(V)


def low_rank(cost, A):
    return cost, lambda X: -2 * (A @ (A.T @ X)), lambda X, V: -2 * (A @ (A.T @ V))


def common_components(covariances):
    C = np.array(covariances)

    def parts(X):
        CX = C @ X
        return CX, (X * CX).sum(axis=1, keepdims=True)

    def hessian(X, V):
        CX, q = parts(X)
        return 2 * ((C @ V - 2 * CX * (V * CX).sum(axis=1, keepdims=True) / q) / q).sum(axis=0)

    return lambda X: np.log(parts(X)[1]).sum(), lambda X: 2 * np.divide(*parts(X)).sum(axis=0), hessian


def pose_graph(cost, i, j, turns, shifts):
    to_i, to_j, back = adder(i), adder(j, i.max() + 1), turns.mT.copy()

    def gradient(R, t):
        Ri = R[i]
        E, e = R[j] - Ri @ turns, t[j] - t[i] - np.einsum("eab,eb->ea", Ri, shifts)
        return 2 * (to_j(E) - to_i(E @ back + e[:, :, None] * shifts[:, None])), 2 * (to_j(e) - to_i(e))

    return cost, gradient, lambda R, t, V, u: gradient(V, u)


def tucker(T):
    def gradient(U, V, W):
        TW = T @ W
        VW, UW, UV = V.T @ TW, np.tensordot(U, TW, (0, 0)), V.T @ np.tensordot(U, T, (0, 0))
        core = -2 * (UV @ W)
        return np.einsum("ibc,abc->ia", VW, core), (UW @ core.mT).sum(axis=0), (UV.mT @ core).sum(axis=0)

    return lambda U, V, W: -np.sum(np.tensordot(U, V.T @ (T @ W), (0, 0)) ** 2), gradient


def independent_components(cost, rows):
    def hessian(W, V):
        return rows.T @ ((1 - np.tanh(rows @ W) ** 2) * (rows @ V)) / rows.size

    return cost, lambda W: rows.T @ np.tanh(rows @ W) / rows.size, hessian


def attitudes(cost, stars, sightings):
    G, B = 2 * stars @ stars.mT, 2 * sightings @ stars.mT
    return cost, lambda R: R @ G - B, lambda R, V: V @ G

"""Costs on positive numbers, probabilities and positive definite matrices."""

import numpy as np

from .rows import dots


def _logm(X):
    """The logarithm, and its derivative as a function of the direction."""
    w, U = np.linalg.eigh(X)

    def derivative(E):
        ratio = w[:, None] / w
        slopes = np.divide(np.log(ratio), ratio - 1, out=np.ones_like(ratio), where=ratio != 1) / w
        return U @ (slopes * (U.T @ E @ U)) @ U.T

    return U * np.log(w) @ U.T, derivative


def tyler(cost, rows, d):
    def gradient(S):
        P = np.linalg.inv(S)
        Y = rows @ P
        return P - d / len(rows) * (Y.T / dots(Y, rows) @ Y)

    def hessian(S, V):
        P = np.linalg.inv(S)
        Y = rows @ P
        Z = Y.T / dots(Y, rows)
        half = Z @ Y @ V @ P
        return d / len(rows) * (half + half.T - Z * dots(Y @ V, Y) @ Z.T) - P @ V @ P

    return cost, gradient, hessian


def precision(cost, S):
    return cost, lambda X: S - np.linalg.inv(X), lambda X, V: (P := np.linalg.inv(X)) @ V @ P


def log_covariance(cost, weights, target):
    def gradient(X):
        L, derivative = _logm(X)
        return derivative((weights + weights.T) * (L - target))

    return cost, gradient


def covariance_sensing(cost, directions, variances):
    def pull(X, offset):
        return directions.T * (2 / len(directions) * (dots(directions @ X, directions) - offset)) @ directions

    return cost, lambda X: pull(X, variances), lambda X, V: pull(V, 0)


def gaussian_fit(cost, rows):
    centre, scatter = rows.mean(axis=0), np.cov(rows.T, bias=True)

    def gradient(mean, covariance):
        P = np.linalg.inv(covariance)
        z = P @ (mean - centre)
        return 2 * z, P - P @ scatter @ P - np.outer(z, z)

    def hessian(mean, covariance, u, V):
        P = np.linalg.inv(covariance)
        z, dP = P @ (mean - centre), -P @ V @ P
        dz = P @ (u - V @ z)
        half = dP @ scatter @ P + np.outer(dz, z)
        return 2 * dz, dP - half - half.T

    return cost, gradient, hessian


def matrix_scaling(cost, K, rows, columns):
    def hessian(u, v, du, dv):
        return K @ dv + rows * du / u**2, K.T @ du + columns * dv / v**2

    return cost, lambda u, v: (K @ v - rows / u, K.T @ u - columns / v), hessian


def mixture_weights(parts, target):
    def hessian(s, v):
        p = parts @ (s * s)
        return 4 * s * (target / p**2 * (parts @ (s * v)) @ parts) - 2 * v * (target / p @ parts)

    return lambda s: -target @ np.log(parts @ (s * s)), lambda s: -2 * s * (target / (parts @ (s * s)) @ parts), hessian


def barycentre(roots):
    R = np.array(roots)

    def gradient(X):
        w, U = np.linalg.eigh(R @ X @ R)
        B = R @ U
        return len(R) * np.eye(len(X)) - (B / np.sqrt(w[:, None]) @ B.mT).sum(axis=0)

    return lambda X: len(R) * np.trace(X) - 2 * np.sqrt(np.linalg.eigvalsh(R @ X @ R)).sum(), gradient


def gibbs_state(H):
    def cost(X):
        w = np.linalg.eigvalsh(X)
        return np.vdot(H, X) + w @ (np.log(w) - 1)

    return cost, lambda X: H + _logm(X)[0], lambda X, V: _logm(X)[1](V)


def covariance_field(cost, scatters):
    def hessian(X, V):
        P = np.linalg.inv(X)
        PVP = P @ V @ P
        half = PVP @ scatters @ P
        return half + half.mT - PVP

    return cost, lambda X: (P := np.linalg.inv(X)) - P @ scatters @ P, hessian

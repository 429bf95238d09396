"""Declared problems with known optima, shared by the tests, benchmarks and examples.

Each entry of `CASES` builds an `Instance` from a size, and lists a small and a large one.
"""

from . import orthogonal, positive, recovery, spheres
from .instance import Instance

CASES = {
    "rayleigh": (spheres.rayleigh, 50, 1500),
    "thomson": (spheres.thomson, 12, 50),
    "brockett": (orthogonal.brockett, 20, 400),
    "procrustes": (orthogonal.procrustes, 5, 80),
    "joint_diagonalisation": (orthogonal.joint_diagonalisation, 5, 30),
    "rotation_synchronisation": (orthogonal.rotation_synchronisation, 10, 300),
    "low_rank": (orthogonal.low_rank, 30, 1000),
    "tyler": (positive.tyler, 5, 50),
    "precision": (positive.precision, 5, 60),
    "log_covariance": (positive.log_covariance, 4, 40),
    "covariance_sensing": (positive.covariance_sensing, 4, 30),
    "gaussian_fit": (positive.gaussian_fit, 3, 50),
    "matrix_scaling": (positive.matrix_scaling, 10, 600),
    "mixture_weights": (positive.mixture_weights, 10, 300),
    "hyperbolic_embedding": (recovery.hyperbolic_embedding, 15, 150),
    "phase_retrieval": (recovery.phase_retrieval, 10, 300),
}


def instance(name: str, size: str = "small", seed: int = 0) -> Instance:
    build, small, large = CASES[name]
    return build({"small": small, "large": large}[size], seed)

"""Declared problems with known optima, shared by the tests, benchmarks and examples.

Each entry of `CASES` builds an `Instance` from a size, and lists a small one, a large one, and a huge one at which
the cost takes about ten times the large one's arithmetic.
"""

from typing import Any

from . import batches, entropies, graphs, loops, orthogonal, pairwise, positive, recovery, spheres, tensors
from .instance import Instance

SIZES = "small", "large", "huge"
CASES = {
    "rayleigh": (spheres.rayleigh, 50, 1500, 4750),
    "thomson": (spheres.thomson, 12, 50, 160),
    "brockett": (orthogonal.brockett, 20, 400, 1250),
    "procrustes": (orthogonal.procrustes, 5, 80, 170),
    "joint_diagonalisation": (orthogonal.joint_diagonalisation, 5, 30, 65),
    "rotation_synchronisation": (orthogonal.rotation_synchronisation, 10, 300, 3000),
    "low_rank": (orthogonal.low_rank, 30, 1000, 3200),
    "tyler": (positive.tyler, 5, 50, 110),
    "precision": (positive.precision, 5, 60, 130),
    "log_covariance": (positive.log_covariance, 4, 40, 85),
    "covariance_sensing": (positive.covariance_sensing, 4, 30, 53),
    "gaussian_fit": (positive.gaussian_fit, 3, 50, 110),
    "matrix_scaling": (positive.matrix_scaling, 10, 600, 1900),
    "mixture_weights": (positive.mixture_weights, 10, 300, 950),
    "hyperbolic_embedding": (recovery.hyperbolic_embedding, 15, 150, 475),
    "phase_retrieval": (recovery.phase_retrieval, 10, 300, 950),
    "common_components": (loops.common_components, 4, 25, 54),
    "denoising": (loops.denoising, 8, 60, 600),
    "barycentre": (loops.barycentre, 3, 30, 65),
    "ranking": (graphs.ranking, 20, 2000, 20000),
    "matrix_completion": (graphs.matrix_completion, 15, 400, 4000),
    "pose_graph": (graphs.pose_graph, 10, 200, 2000),
    "tucker": (tensors.tucker, 6, 20, 43),
    "canonical_polyadic": (tensors.canonical_polyadic, 6, 30, 65),
    "softmax_regression": (entropies.softmax_regression, 100, 2000, 20000),
    "entropic_transport": (entropies.entropic_transport, 15, 300, 950),
    "gibbs_state": (entropies.gibbs_state, 4, 60, 130),
    "independent_components": (entropies.independent_components, 1600, 20000, 200000),
    "thomson_pairs": (pairwise.thomson_pairs, 12, 50, 160),
    "multidimensional_scaling": (pairwise.multidimensional_scaling, 12, 150, 475),
    "covariance_field": (batches.covariance_field, 10, 1000, 10000),
    "attitudes": (batches.attitudes, 10, 1000, 10000),
}


def instance(name: str, size: str = "small", seed: int = 0, dtype: Any = None) -> Instance:
    build, *sizes = CASES[name]
    case = build(sizes[SIZES.index(size)], seed)
    return case if dtype is None else case.astype(dtype)

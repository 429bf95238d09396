"""Non-convex optimisation through geometry."""

from . import linalg
from .checks import Report, check_convexity, check_gradient, check_hessian, check_manifold, least_curvature
from .loop import Result, Solver, State, Status, Stop
from .manifolds import (
    SPD,
    Euclidean,
    Grassmann,
    Hyperbolic,
    Manifold,
    Oblique,
    Positive,
    Power,
    Product,
    Simplex,
    SpecialOrthogonal,
    Sphere,
    Stiefel,
)
from .models import PCA
from .problem import Certificate, Evaluation, Objective, Problem, certify
from .solve import solve
from .solvers import LBFGS, ConjugateGradient, GradientDescent, Lanczos, TrustRegions

__all__ = [
    "LBFGS", "PCA", "SPD", "Certificate", "ConjugateGradient", "Euclidean", "Evaluation", "GradientDescent",
    "Grassmann", "Hyperbolic", "Lanczos", "Manifold", "Objective", "Oblique", "Positive", "Power", "Problem", "Product",
    "Report", "Result", "Simplex", "Solver", "SpecialOrthogonal", "Sphere", "State", "Status", "Stiefel", "Stop",
    "TrustRegions", "certify", "check_convexity", "check_gradient", "check_hessian", "check_manifold",
    "least_curvature", "linalg", "solve",
]  # fmt: skip

"""Diagnostics for problems and manifolds."""

from .curvature import check_convexity, least_curvature
from .derivatives import check_gradient, check_hessian
from .manifold import check_manifold
from .report import Report

__all__ = ["Report", "check_convexity", "check_gradient", "check_hessian", "check_manifold", "least_curvature"]

"""What a user declares, and the Objective that solvers see of it."""

from .certificate import Certificate, certify
from .finite_sum import FiniteSum
from .objective import Evaluation, Objective
from .problem import Problem

__all__ = ["Certificate", "Evaluation", "FiniteSum", "Objective", "Problem", "certify"]

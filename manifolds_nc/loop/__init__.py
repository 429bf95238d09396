"""The one loop that runs every solver: stopping, history, callback and progress."""

from .result import Result
from .run import Options, State, run
from .solver import Solver, Status, Stop

__all__ = ["Options", "Result", "Solver", "State", "Status", "Stop", "run"]

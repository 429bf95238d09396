"""The one loop that runs every solver: stopping, history, callback and progress."""

from .estimating import EstimatingRun
from .result import Result
from .run import Options, Run, State
from .solver import Solver, Status, Stop

__all__ = ["EstimatingRun", "Options", "Result", "Run", "Solver", "State", "Status", "Stop"]

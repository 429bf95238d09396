"""The one loop that runs every solver: stopping, history, callback and progress."""

from .checkpoint import Checkpoint
from .estimating import EstimatingRun
from .options import Options, State
from .result import Result, load
from .run import Run
from .solver import Solver, Status, Stop

__all__ = ["Checkpoint", "EstimatingRun", "Options", "Result", "Run", "Solver", "State", "Status", "Stop", "load"]

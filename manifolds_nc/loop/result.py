import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ..backend import trees
from ..manifolds.base import Point
from ..problem import Certificate, Problem, certify
from . import archive
from .solver import Solver, Status


@dataclass(repr=False, eq=False)
class Result:
    """The last good point of a run, and how the run went. Costs are in the user's sign.

    `history` holds arrays that begin at the start. `evaluations` counts gradients and Hessian products. `runs` holds
    the result of each start. A model's `extras` are attributes too.
    """

    problem: Problem
    solver: Solver
    point: Point
    cost: float
    gradient_norm: float
    status: Status
    message: str
    iterations: int
    evaluations: int
    seconds: float
    history: dict[str, Any]
    extras: dict[str, Any]
    runs: list["Result"] = field(default_factory=list)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @cached_property
    def certificate(self) -> Certificate | None:
        return certify(self.problem, self.point, self.extras.get("multipliers")) if self.problem else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all but the problem and the solver, for `load`. The certificate is computed now if it was not yet."""
        arrays: list[Any] = []
        saved = record(self) | {"certificate": self.certificate and asdict(self.certificate)}
        archive.write(path, {"result": archive.Codec(arrays).encode((saved, list(map(record, self.runs))))}, arrays)

    def __getattr__(self, name: str) -> Any:
        extras = vars(self).get("extras", {})
        return extras[name] if name in extras else object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return (
            f"Result({self.status.name}, cost={self.cost:.10g}, gradient_norm={self.gradient_norm:.2g},"
            f" iterations={self.iterations}, seconds={self.seconds:.2g})"
        )


_SAVED = ("point", "cost", "gradient_norm", "message", "iterations", "evaluations", "seconds", "history", "extras")


def record(result: Result) -> dict[str, Any]:
    """A result as plain containers and arrays on the host."""
    known = vars(result).get("certificate")
    found = {name: getattr(result, name) for name in _SAVED} | {"status": result.status.name}
    return trees.place(found, False) | {"solver": str(result.solver), "certificate": known and asdict(known)}


def from_record(saved: dict[str, Any], problem: Any = None, solver: Any = None) -> Result:
    fields = {name: saved[name] for name in _SAVED}
    result = Result(problem, solver or saved["solver"], status=Status[saved["status"]], **fields)
    if saved["certificate"]:
        result.certificate = Certificate(**saved["certificate"])
    return result


def load(path: str | os.PathLike[str]) -> Result:
    """What `Result.save` wrote, or a checkpoint's last run so far. `problem` is None, and `solver` a description."""
    content, arrays = archive.read(path)
    decode = archive.Codec(arrays).decode
    if "result" in content:
        saved, runs = decode(content["result"])
    else:
        runs = decode(content["runs"])
        saved = runs[-1]
    result = from_record(saved)
    result.runs = list(map(from_record, runs))
    return result

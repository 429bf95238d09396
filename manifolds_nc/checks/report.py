import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, repr=False)
class Report:
    """True when the check passes. `errors` holds the relative error of each law that was tested."""

    subject: str
    errors: dict[str, float]
    tolerance: float

    @property
    def failures(self) -> list[str]:
        return [law for law, error in self.errors.items() if not error <= self.tolerance]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [
            f"  {'FAILS' if law in self.failures else 'holds'}: {law} (error {error:.1e})"
            for law, error in self.errors.items()
        ]
        return "\n".join([f"{self.subject} {'passes' if self else 'fails'}", *lines])


def worst(errors: Iterable[float]) -> float:
    """NaN if any is."""
    return float(np.max(list(errors)))


def least(errors: Iterable[float]) -> float:
    return min((error for error in errors if not math.isnan(error)), default=math.inf)

import sys
from typing import Any


class Progress:
    """A bar on standard error. `show=None` waits two seconds, and then needs a terminal or a notebook."""

    def __init__(self, show: bool | None, total: int | None) -> None:
        self.total, self.bar = total, None
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.due = 0.0 if show else 2.0 if show is None and watched else float("inf")

    def update(self, iteration: int, cost: float, gradient_norm: float, seconds: float) -> None:
        from tqdm import tqdm

        bar: Any = tqdm(total=self.total, initial=iteration, unit=" steps") if self.bar is None else self.bar
        self.bar, self.due = bar, seconds + 0.1
        bar.set_postfix_str(f"cost={cost:.8g}, gradient={gradient_norm:.1e}", refresh=False)
        bar.update(iteration - bar.n)

    def close(self, *last: Any) -> None:
        if self.bar is not None:
            self.update(*last)
            self.bar.close()

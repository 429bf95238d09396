import gc
import time
from statistics import median


def timed(function, budget=0.6):
    """The median of the calls that fit the budget, and the last result. The first warms up, unless it is slow."""
    time.sleep(0.15)  # lets the last contestant's BLAS threads stop spinning
    gc.collect()
    seconds = []
    while not seconds or (sum(seconds) < budget or len(seconds) < 4 and sum(seconds) < 5 * budget):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return median(seconds[1:] or seconds), result


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def milliseconds(seconds):
    return f"{1e3 * seconds:.3g}" if seconds < 1 else f"{1e3 * seconds:.0f}"


def verdict(what, measured, target):
    print(f"\n{what}: {measured:.2f}x, target {target:g}x: {'met' if measured >= target else 'MISSED'}")

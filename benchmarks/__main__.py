"""`python -m benchmarks [word [seed]]` runs the cases whose names contain the word, and prints Markdown tables."""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

from threadpoolctl import threadpool_info

SUITES = """versus_pymanopt costs solvers eigenvectors pca streaming versus_geoopt means geometric networks
semidefinite sampling scaling_out batches operations survey"""

if __name__ == "__main__":
    suites = [import_module(f"benchmarks.{name}") for name in SUITES.split()]
    names = "numpy", "scipy", "autograd", "pymanopt", "scikit-learn"
    packages = ", ".join(f"{name} {version(name)}" for name in names)
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = ", ".join({f"{pool['internal_api']} {pool.get('architecture')}" for pool in pools})
    print(f"Python {platform.python_version()}, {packages}; {os.cpu_count()} cores, {blas}")
    for suite in suites:
        suite.main("".join(sys.argv[1:2]), int("".join(sys.argv[2:3]) or 0))

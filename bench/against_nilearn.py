"""TV-l1 logistic regression against nilearn's solver, on one thread and a simulated 606 x 50^3 cohort.

nilearn has no ridge and differences the whole box, so the mask is the box and l2 is 0. Each solver is timed until its
objective, recomputed outside both, is within 1e-4 of the optimum. Usage: python bench/against_nilearn.py [SEED]
"""

import sys
import time
import warnings
from itertools import count
from typing import Any

import numpy as np
from common import objective, standardised, timed
from nilearn.decoding.space_net_solvers import tvl1_solver
from scipy.ndimage import gaussian_filter
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import structsparse as ss

PENALTIES = [(0.007, 0.03), (0.0005, 0.005)]
ACCURACY = 1e-4
PATIENCE = 360  # seconds

rng = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
mask = np.ones((50, 50, 50), bool)
y = np.arange(606) % 2


def fields(n: int, sigma: float) -> np.ndarray:
    noise = np.array([gaussian_filter(rng.standard_normal(mask.shape, np.float32), sigma)[mask] for _ in range(n)])
    return noise / noise.std()


# The brain cohort's recipe in a box: smooth noise, shared modes, a level per subject, and five affected balls.
loadings = rng.standard_normal((len(y), 40)) * 0.3 / np.sqrt(np.arange(1, 41))
X = fields(len(y), 1.2) + loadings @ fields(40, 4) + rng.normal(0, 0.5, (len(y), 1))
affected = np.any([np.linalg.norm(np.argwhere(mask) - at, axis=1) < 6 for at in rng.uniform(8, 42, (5, 3))], axis=0)
X[:, affected] -= 0.28 * (y + 0.7 * rng.standard_normal(len(y)))[:, None]
X = standardised(X).astype(np.float32)


def time_ours(model: Any, goal: float) -> float:
    """A cold fit, cut at the first multiple of 3 iterations that reaches the goal."""
    for max_iter in count(12, 3):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            _, seconds = timed(model.set_params(max_iter=max_iter, tol=1e-5).fit, X, y)
        if objective(X, y, mask, model.coef_, model.intercept_[0], model.l1, 0, model.tv) <= goal:
            return seconds
    raise AssertionError


def time_nilearn(l1: float, tv: float, goal: float) -> tuple[float, float]:
    """Seconds, less those spent on watching, and the objective reached."""
    data = X.astype(np.float64)  # its weights are double: float32 data would be converted at every product
    start, watching, reached = time.perf_counter(), 0.0, np.inf

    def watch(state: dict[str, Any]) -> bool:
        nonlocal watching, reached
        reached, seconds = timed(objective, data, y, mask, state["w"][:-1], state["w"][-1], l1, 0, tv)
        watching += seconds
        return reached <= goal or time.perf_counter() - start - watching > PATIENCE

    alpha = len(y) * (l1 + tv)
    tvl1_solver(data, 2 * y - 1, alpha, l1 / (l1 + tv), mask, "logistic", max_iter=10**6, tol=0, callback=watch)
    return time.perf_counter() - start - watching, reached


print("| l1 | tv | nilearn | its distance | structsparse | ratio | structsparse, certified |")
print("| --- " * 7 + "|")
with threadpool_limits(1):
    for l1, tv in PENALTIES:
        model = ss.StructuredClassifier(l1=l1, tv=tv, structure=ss.Grid(mask), n_threads=1)
        _, certified = timed(model.fit, X, y)
        optimum = model.set_params(tol=1e-5).fit(X, y).objective_
        assert model.converged_
        ours = time_ours(model, optimum * (1 + ACCURACY))
        theirs, reached = time_nilearn(l1, tv, optimum * (1 + ACCURACY))
        peer = f"{theirs:.0f} s | {reached / optimum - 1:.1e}"
        print(f"| {l1} | {tv} | {peer} | {ours:.2f} s | {theirs / ours:.0f} | {certified:.2f} s |", flush=True)

"""One ElasticNet-TV fit.

On the brain cohort, from a cold start to `tol=1e-4`, through `fit`, with the Gram matrix and the certificate. Each
time is the median of seven, with one and two threads in turn. What a second thread gains on a shared machine changes
by the minute, so its gain on NumPy's `X @ w` is timed between the fits. The objective is recomputed in NumPy. The
reference optima, for seed 0, are a separate NumPy implementation's.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import structsparse as ss
from bench.context import Context
from bench.measure import ACCURACY, Array, objective, timed, timed_often, timed_with_memory
from bench.report import Report, Target

# (l1, l2, tv), and the optimum on the cohort of seed 0.
SIX_FITS = {
    (0.0092, 0.0828, 0.08): 0.667901,
    (0.007, 0.063, 0.03): 0.610397,
    (0.0005, 0.0045, 0.005): 0.221215,
    (0.04, 0.04, 0.02): 0.674398,
    (0.0072, 0.0008, 0.002): 0.346839,
    (0.00001, 0.00099, 0.009): 0.263835,
}


def _pass_time(X: Array, threads: int) -> float:
    w, parts = np.ones(X.shape[1], X.dtype), np.array_split(X, threads)
    with ThreadPoolExecutor(threads) as pool:
        return timed_often(lambda: list(pool.map(np.dot, parts, [w] * threads)))[1]


def run(context: Context) -> Report:
    X, y, grid = context.brain()
    rows, passes, speedups, memory, repeats = [], [], [], [], 1 if context.quick else 7
    for l1, l2, tv in SIX_FITS:
        model = ss.StructuredClassifier(l1=l1, l2=l2, tv=tv, structure=grid, n_threads=2)
        added = timed_with_memory(model.fit, X, y)[2]
        runs = [
            [(timed(model.set_params(n_threads=n).fit, X, y)[1], _pass_time(X, n)) for n in (2, 1)]
            for _ in range(repeats)
        ]
        (two, shared_pass), (one, lone_pass) = np.median(runs, axis=0)
        assert model.converged_
        passes.append(one / context.one_pass)
        speedups.append(one / two)
        memory.append(added / X.nbytes)
        costs = {"iterations": model.n_iter_, "passes": f"{passes[-1]:.0f}", "two threads": f"{one / two:.2f}"}
        costs["two threads, `X @ w`"] = f"{lone_pass / shared_pass:.2f}"
        rows.append({"l1": f"{l1:g}", "l2": l2, "tv": tv, **costs})
    targets = [
        Target("median fit", np.median(passes), "passes", at_most=150),
        Target("two threads against one, median", np.median(speedups), "times as fast", at_least=1.5),
        Target("memory that a fit adds, largest", max(memory), "of the size of X", at_most=0.5),
    ]
    if context.quick:
        return Report(rows, targets)
    X, y, grid = context.brain(0)
    for row, ((l1, l2, tv), optimum) in zip(rows, SIX_FITS.items(), strict=True):
        model = ss.StructuredClassifier(l1=l1, l2=l2, tv=tv, structure=grid).fit(X, y)
        value = objective(X, y, model.coef_, model.intercept_[0], l1, l2, tv, grid.mask)
        assert abs(value - optimum) <= ACCURACY * value + 5e-7  # the references have six decimals
        row |= {"objective, seed 0": f"{value:.6f}", "above the reference": f"{value / optimum - 1:.0e}"}
    return Report(rows, targets)

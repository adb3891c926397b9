"""The benchmarks' data, unit of time and independent objective. Every cohort here is simulated."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import structsparse as ss

Result = TypeVar("Result")

# (l1, l2, tv), and the optimum on the cohort of seed 0 from an independent NumPy implementation.
SIX_FITS = {
    (0.0092, 0.0828, 0.08): 0.667901,
    (0.007, 0.063, 0.03): 0.610397,
    (0.0005, 0.0045, 0.005): 0.221215,
    (0.04, 0.04, 0.02): 0.674398,
    (0.0072, 0.0008, 0.002): 0.346839,
    (0.00001, 0.00099, 0.009): 0.263835,
}


def standardised(X: NDArray[Any]) -> NDArray[Any]:
    X = X - X.mean(axis=0)
    X /= X.std(axis=0)
    return X


def brain(seed: int) -> tuple[NDArray[Any], NDArray[Any], ss.Grid]:
    cohort = ss.datasets.make_brain_cohort(seed, full=True)
    return standardised(cohort.X), cohort.y, ss.Grid(cohort.mask)


def timed(work: Callable[..., Result], *args: Any, **kwargs: Any) -> tuple[Result, float]:
    start = time.perf_counter()
    result = work(*args, **kwargs)
    return result, time.perf_counter() - start


def one_pass(X: NDArray[Any]) -> float:
    """The seconds that NumPy's X @ w takes on one thread."""
    with threadpool_limits(1):
        return float(np.median([timed(partial(np.matmul, X, X[0]))[1] for _ in range(15)]))


def objective(
    X: NDArray[Any], y: NDArray[Any], mask: NDArray[Any], w: NDArray[Any], b: float, l1: float, l2: float, tv: float
) -> float:
    """Logistic ElasticNet-TV in plain NumPy, in double."""
    w = np.ravel(w).astype(np.float64)
    image = np.full(mask.shape, np.nan)
    image[mask] = w
    slopes = np.nan_to_num([np.diff(image, axis=axis, append=np.nan) for axis in range(mask.ndim)])
    margins = (2 * y - 1) * (np.array([row @ w for row in X]) + b)
    penalty = l1 * np.abs(w).sum() + l2 / 2 * w @ w + tv * np.linalg.norm(slopes, axis=0).sum()
    return float(np.logaddexp(0, -margins).mean() + penalty)

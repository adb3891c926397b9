"""Group and trace proxes against NumPy and SciPy.

Gaussian input in float64. Each prox is timed against the fastest of several formulations that give its result: for
groups, `bincount` over the labels and, where groups are equal runs, `einsum` over a reshaped array; for the trace norm,
NumPy's and SciPy's SVD, and the eigenvectors of the small Gram matrix, which lose the small singular values.

The floor of a group prox is one NumPy call that reads the values and the labels once and writes a result. That of the
trace prox is its arithmetic, half a Gram matrix and one product, at the rate of BLAS on large square matrices. Neither
is a strict bound: BLAS stays short of the processor's peak, and bandwidth varies. The last column is the ratio that a
prox as quick as the floor would have.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import structsparse as ss
from bench.context import Context
from bench.measure import Array, timed_often
from bench.report import Report, Target, duration, figure


def _shrinkage(squares: Array, weight: float) -> Array:
    return 1 - weight / np.sqrt(np.maximum(squares, weight**2))


def _bincount(v: Array, weight: float, labels: Array) -> Array:
    return v * _shrinkage(np.bincount(labels, v * v), weight)[labels]


def _einsum(v: Array, weight: float, labels: Array) -> Array:
    runs = v.reshape(labels[-1] + 1, -1)
    return (runs * _shrinkage(np.einsum("ij,ij->i", runs, runs), weight)[:, None]).ravel()


def _svd(svd: Callable[..., Any], M: Array, weight: float) -> Array:
    left, values, right = svd(M, full_matrices=False)
    return left @ (np.maximum(values - weight, 0)[:, None] * right)


def _gram(M: Array, weight: float) -> Array:
    squares, vectors = np.linalg.eigh(M.T @ M)
    return M @ (vectors * _shrinkage(squares, weight) @ vectors.T)


def _streaming_time(v: Array, weight: float, labels: Array) -> float:
    return timed_often(np.bitwise_xor, v.view(np.int64), labels)[1]


def _arithmetic_time(M: Array, weight: float) -> float:
    square = np.ones((1000, 1000))
    flops_a_second = 2 * len(square) ** 3 / timed_often(np.matmul, square, square)[1]
    return M.size * (3 * M.shape[1] + 1) / flops_a_second


def run(context: Context) -> Report:
    rng = np.random.default_rng(context.seed)
    p = 10_000 if context.quick else 1_000_000
    v, runs = rng.standard_normal(p), np.arange(p) // 10
    cases = {
        f"`prox.group`, {p:,} in runs of 10": (ss.prox.group, (v, 3, runs), {"bincount": _bincount, "einsum": _einsum}),
        f"`prox.group`, {p:,} in 100 scattered groups": (
            ss.prox.group,
            (v, 3, rng.integers(100, size=p)),
            {"bincount": _bincount},
        ),
    }
    scipy_svd = partial(scipy.linalg.svd, check_finite=False)
    spectral = {"NumPy SVD": partial(_svd, np.linalg.svd), "SciPy SVD": partial(_svd, scipy_svd), "Gram": _gram}
    for n, tasks in [(17_061, 5), (p // 50, 50)]:
        cases[f"`prox.trace`, {n:,} x {tasks}"] = (ss.prox.trace, (rng.standard_normal((n, tasks)), n**0.5), spectral)
    rows, targets = [], []
    for work, (prox, args, formulations) in cases.items():
        ours, own = timed_often(prox, *args, n_threads=1)
        times = {}
        for name, formulation in formulations.items():
            theirs, times[name] = timed_often(formulation, *args)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10)
        others = ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
        best, floor = min(times.values()), (_streaming_time if prox is ss.prox.group else _arithmetic_time)(*args)
        limits = {"floor": duration(floor), "ratio at the floor": figure(best / floor)}
        rows.append({"work": work, "structsparse": duration(own), "NumPy and SciPy": others} | limits)
        targets.append(Target(work, best / own, "times as fast", at_least=3))
    return Report(rows, targets)

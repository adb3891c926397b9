"""Proximal operators: each returns ``argmin_x |x - v|^2 / 2 + weight * penalty(x)``.

The result has the shape of ``v``. It is float32 if ``v`` is, and float64 otherwise.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structsparse._checks import group_numbers, integer, non_negative, one_each
from structsparse._native import core, serial_blas, thread_count
from structsparse.structures import Grid, Structure, check_structure

__all__ = ["group", "l1", "trace", "tv"]

_LARGEST = {4: float(np.finfo(np.float32).max), 8: float(np.finfo(np.float64).max)}  # by item size


def l1(v: ArrayLike, weight: float, *, n_threads: int | None = None) -> NDArray[Any]:
    """Soft-thresholding, the prox of the sum of absolute values."""
    return _at_any_scale(core.prox_l1, "v", _real("v", v), weight, thread_count(n_threads))


def group(v: ArrayLike, weight: float, groups: ArrayLike, *, n_threads: int | None = None) -> NDArray[Any]:
    """Group soft-thresholding, the prox of the sum of the groups' norms. ``groups`` labels each entry of ``v``."""
    values, labels, threads = _real("v", v), np.asarray(groups), thread_count(n_threads)
    labels = one_each("groups", labels.ravel() if labels.shape == values.shape else labels, values.size, "entries of v")
    if np.can_cast(labels.dtype, np.int64):
        with suppress(IndexError):  # the core found labels that it cannot use as they are
            return _at_any_scale(core.prox_group, "v", values, weight, labels, threads)
    numbers = group_numbers(labels, values.size, "entries of v")
    return _at_any_scale(core.prox_group, "v", values, weight, numbers, threads)


def trace(M: ArrayLike, weight: float, *, n_threads: int | None = None) -> NDArray[Any]:
    """Singular-value soft-thresholding, the prox of the sum of a matrix's singular values."""
    values = _real("M", M)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"M must be a matrix with rows and columns, but has shape {values.shape}.")
    with serial_blas():
        return _at_any_scale(_shrink_spectrum, "M", values, weight, thread_count(n_threads))


def tv(
    v: ArrayLike,
    weight: float,
    structure: Structure,
    *,
    tol: float = 1e-6,
    max_iter: int = 1_000_000,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Total-variation denoising on a `Grid`, `Mesh` or `Graph`.

    ``v`` has a value per feature; for a grid whose mask is a whole box it may have the box's shape. The iteration stops
    once its duality gap is at most ``tol`` times the objective, and warns if ``max_iter`` steps come first.
    """
    values = _real("v", v)
    check_structure(structure, values.size, "v")
    if np.squeeze(values).ndim > 1 and not (isinstance(structure, Grid) and values.shape == structure.mask.shape):
        raise ValueError(f"v must be a vector or have the shape of the grid's mask, but has shape {values.shape}.")
    limits = non_negative("tol", tol), integer("max_iter", max_iter, minimum=1)
    threads, gap = thread_count(n_threads), 0.0

    def denoise(image: NDArray[Any], strength: float) -> NDArray[Any] | None:
        nonlocal gap
        if strength == 0:
            return core.prox_l1(image, 0, threads)  # a checked copy
        out, gap = core.prox_tv(image, strength, structure.differences, *limits, threads)
        return out

    out = _at_any_scale(denoise, "v", values, weight)
    if not gap <= tol:
        from sklearn.exceptions import ConvergenceWarning

        message = f"prox.tv reached a relative gap of {gap:.1e}, not tol={tol:g}, in max_iter={max_iter} steps."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return out


def _shrink_spectrum(matrix: NDArray[Any], threshold: float, threads: int) -> NDArray[Any] | None:
    if not matrix.flags.fnc:
        return core.prox_trace(matrix, threshold, threads)
    out = core.prox_trace(matrix.T, threshold, threads)  # saves a copy
    return None if out is None else out.T


def _at_any_scale(
    prox: Callable[..., NDArray[Any] | None], name: str, values: NDArray[Any], weight: float, *others: Any
) -> NDArray[Any]:
    """``prox(values, weight, *others)``, which gives None unless it can square the values.

    Both are then divided by a power of two. The prox of a norm commutes with that exactly.
    """
    weight, ceiling = non_negative("weight", weight), _LARGEST[values.itemsize]
    if (out := prox(values, min(weight, ceiling), *others)) is not None:
        return out
    largest = np.abs(values).max(initial=0)
    if not np.isfinite(largest):
        raise ValueError(f"{name} is NaN or infinite at entry {np.flatnonzero(~np.isfinite(values))[0]}.")
    if largest == 0:
        return np.zeros_like(values)
    power = int(np.frexp(largest)[1])
    with np.errstate(over="ignore"):
        weight = min(float(np.ldexp(weight, -power)), ceiling)
    if (out := prox(np.ldexp(values, -power), weight, *others)) is None:
        raise np.linalg.LinAlgError(f"The singular values of {name} did not converge.")
    return np.ldexp(out, power)


def _real(name: str, v: ArrayLike) -> NDArray[Any]:
    values = np.asarray(v)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}.")
    return np.asarray(values, np.float32 if values.dtype.char == "f" else np.float64)

"""The robust multi-array average."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from structsparse._checks import by_name, one_each
from structsparse._frames import validated
from structsparse._native import thread_count
from structsparse.preprocessing.quantile import QuantileNormalizer
from structsparse.preprocessing.rma_background import correct_background

_MAX_SWEEPS = 10
_SETTLED = 0.01  # relative change in the sum of absolute residuals; with _MAX_SWEEPS, R's stopping rule
_BLOCK_VALUES = 1 << 17  # a block and its sorted copy stay in cache


class RMA(TransformerMixin, BaseEstimator):
    """Expression of probe sets from raw perfect-match intensities: arrays x probes in, arrays x probe sets out.

    Each array is corrected for its background and given the training arrays' mean quantiles. Median polish then fits
    ``log2 intensity = expression of the array + effect of the probe`` in each probe set. ``fit_transform`` equals R's
    ``affy::rma``. A new array gets the training quantiles and probe effects, so it depends on no other new array.

    Parameters
    ----------
    probesets : array-like of shape (n_probes,)
        The probe set of each column, as in ``io.read_cdf(...).probesets``.
    n_threads : int, default=None
        None means every core. The result does not depend on it.

    Attributes
    ----------
    probesets_ : ndarray
        The output's columns, sorted.
    normalizer_ : QuantileNormalizer
        Holds the mean quantiles of the corrected training arrays.
    probe_effects_ : ndarray of shape (n_probes,)
        In log2 units, with a median of 0 in each probe set.
    """

    def __init__(self, *, probesets: ArrayLike, n_threads: int | None = None) -> None:
        self.probesets = probesets
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[Any]:
        return self._summarise(self._fit(X))

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self._summarise(self._normalise(self._intensities(by_name(self, X), reset=False)))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        check_is_fitted(self)
        return self.probesets_.astype(str).astype(object)

    def _intensities(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        values = validated(self, X, reset=reset, dtype=[np.float64, np.float32], order="C")
        if values.min() < 0 or values.max(axis=1).min() <= 32:
            raise ValueError("RMA needs raw intensities, but X has negative values or rows that look like logarithms.")
        return values

    def _fit(self, X: ArrayLike) -> NDArray[Any]:
        """Learn everything, and return the normalised log intensities."""
        values = self._intensities(X, reset=True)
        labels = one_each("probesets", self.probesets, values.shape[1], "probes")
        self._sets, self.probesets_ = pd.factorize(labels, sort=True)
        if self._sets.min() < 0:
            raise ValueError(f"probesets has no label at entry {self._sets.argmin()}.")
        names = X.index if isinstance(X, pd.DataFrame) else range(len(values))

        def corrected(row: int) -> NDArray[np.float64]:
            try:
                return correct_background(np.sort(values[row]).astype(np.float64, copy=False))
            except ValueError as error:
                raise ValueError(f"Cannot estimate the background of array {names[row]}: {error}.") from None

        mean = sum(self._map(corrected, range(len(values))), np.zeros(values.shape[1])) / len(values)
        self.normalizer_ = QuantileNormalizer(n_threads=self.n_threads).set_output(transform="default").fit([mean])
        logs = self._normalise(values)
        self.probe_effects_ = np.empty(values.shape[1])
        blocks = self._blocks(len(logs))
        polished = self._map(lambda probes: _polish(logs[:, probes]), blocks)
        for probes, effects in zip(blocks, polished, strict=True):
            self.probe_effects_[probes] = effects
        return logs

    def _normalise(self, values: NDArray[Any]) -> NDArray[Any]:
        # Normalising uses ranks alone, and the background correction changes none.
        normalised = self.normalizer_.transform(values)
        return np.log2(normalised, out=normalised)

    def _summarise(self, logs: NDArray[Any]) -> NDArray[Any]:
        """The polish's last step: the median over a set's probes, less their effects."""
        expression = np.empty((len(logs), len(self.probesets_)), logs.dtype)
        blocks = self._blocks(len(logs))
        medians = self._map(lambda probes: _median(logs[:, probes] - self.probe_effects_[probes]), blocks)
        for probes, median in zip(blocks, medians, strict=True):
            expression[:, self._sets[probes[:, 0]]] = median
        return expression

    def _blocks(self, n_arrays: int) -> list[NDArray[np.intp]]:
        """Column numbers, sets x probes, for a few probe sets of one size at a time."""
        order, sizes = np.argsort(self._sets, kind="stable"), np.bincount(self._sets)
        starts = np.cumsum(sizes) - sizes
        blocks = []
        for size in np.unique(sizes):
            probes = order[starts[sizes == size, None] + np.arange(size)]
            step = max(1, _BLOCK_VALUES // (size * n_arrays))
            blocks += [probes[start : start + step] for start in range(0, len(probes), step)]
        return blocks

    def _map(self, work: Callable[[Any], NDArray[Any]], items: Any) -> Iterator[NDArray[Any]]:
        with ThreadPoolExecutor(thread_count(self.n_threads)) as pool:
            yield from pool.map(work, items)


def _median(values: NDArray[Any]) -> NDArray[Any]:
    """Over the last axis. NumPy sorts short rows with vector instructions, and much faster than it takes medians."""
    ordered, count = values.copy(order="C"), values.shape[-1]
    ordered.sort()
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def _polish(logs: NDArray[Any]) -> NDArray[np.float64]:
    """The probe effects, sets x probes, of arrays x sets x probes. Each set stops when its own residuals settle."""
    residuals = np.array(logs.transpose(1, 2, 0), np.float64, order="C")
    effects = np.zeros(residuals.shape[:2])
    active, before = np.arange(len(effects)), np.zeros(len(effects))
    for _ in range(_MAX_SWEEPS):
        step = _median(residuals)
        effects[active] += step
        residuals -= step[:, :, None]
        residuals -= _median(residuals.transpose(0, 2, 1))[:, None, :]
        after = np.abs(residuals).sum(axis=(1, 2))
        moving = (after > 0) & (np.abs(after - before) >= _SETTLED * after)
        if not moving.any():
            break
        active, before, residuals = active[moving], after[moving], residuals[moving]
    return effects - _median(effects)[:, None]

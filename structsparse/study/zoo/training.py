"""The rows that the models are fitted to, and what they derive from them once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from structsparse._native import core, serial_blas


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Preprocessed rows, whose first ``n_covariates`` columns are unpenalised. A row of weight 0 is left out."""

    X: NDArray[np.float32]
    y: NDArray[Any]  # 0 or 1, unless continuous
    weight: NDArray[np.float64]
    site: NDArray[Any]
    continuous: bool = False
    n_covariates: int = 0
    _grams: dict[bool, NDArray[Any]] = field(default_factory=dict, repr=False)

    def reweighted(self, weight: NDArray[np.float64]) -> Self:
        """The same rows and Gram matrix under other weights, such as a bootstrap draw's."""
        return replace(self, weight=weight)

    def gram(self, single: bool, n_threads: int) -> NDArray[Any]:
        """X X', in single precision or double."""
        if single not in self._grams:
            with serial_blas():
                self._grams[single] = core.gram(self.X, single, n_threads)
        return self._grams[single]

    @cached_property
    def mean_square_norm(self) -> float:
        """The weighted mean of the Gram matrix's diagonal."""
        return float(np.average(np.vecdot(self.X, self.X), weights=self.weight))

    @cached_property
    def unit(self) -> float:
        """A continuous target's standard deviation. Models fit ``y / unit``, so that grids suit any units."""
        if not self.continuous or not np.ptp(self.y[self.weight > 0]):
            return 1.0
        return float(np.sqrt(np.cov(self.y, aweights=self.weight, ddof=0)))

    @property
    def target(self) -> NDArray[Any]:
        return self.y / self.unit if self.continuous else self.y

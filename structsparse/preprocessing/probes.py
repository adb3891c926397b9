"""From probes to genes that cohorts share, on one scale. NaN is a missing value throughout."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from structsparse._checks import by_name, one_each
from structsparse._frames import validated
from structsparse._wording import listed

_NO_GENE = {"", "---", "--", "-", "NA", "N/A", "#N/A", "na", "n/a", "null", "NULL"}
_MAX_LOGARITHM = 32  # scanners have 16 to 20 bits
_MIN_INTENSITY = 100  # of the 99th percentile, as in GEO2R
_ENOUGH_FEATURES = 100  # to tell a single row's scale


class _AllowsMissing(TransformerMixin, BaseEstimator):
    def _values(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        if not reset:
            check_is_fitted(self)
            X = by_name(self, X)
        return validated(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def gene_names(annotation: object) -> list[str]:
    """The distinct genes in an annotation such as "G1 /// G2"."""
    if pd.isna(annotation):
        return []
    if isinstance(annotation, float):  # Entrez ids in a column with gaps
        annotation = f"{annotation:.15g}"
    return sorted({name.strip() for name in str(annotation).split("///")} - _NO_GENE)


class ProbeAverager(_AllowsMissing):
    """Each gene as the mean of its probes that have a value.

    Parameters
    ----------
    genes : array-like of shape (n_probes,)
        Each column's annotation: a gene, several with "///" between them, or a blank.
    ambiguous : {"drop", "share"}, default="drop"
        Whether a probe of several genes counts for none of them, or for each.

    Attributes
    ----------
    genes_ : ndarray
        The output's columns, sorted.
    n_probes_ : ndarray
        The number of probes behind each gene.
    ambiguous_, unannotated_ : ndarray of int
        The columns dropped for having several genes, and for having none.
    """

    def __init__(self, *, genes: ArrayLike, ambiguous: str = "drop") -> None:
        self.genes = genes
        self.ambiguous = ambiguous

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if self.ambiguous not in ("drop", "share"):
            raise ValueError(f"ambiguous must be 'drop' or 'share', not {self.ambiguous!r}.")
        count = self._values(X, reset=True).shape[1]
        names = [gene_names(cell) for cell in one_each("genes", np.asarray(self.genes, object), count, "probes")]
        sizes = np.array(list(map(len, names)))
        dropped = (sizes > 1) & (self.ambiguous == "drop")
        self.ambiguous_, self.unannotated_ = np.flatnonzero(dropped), np.flatnonzero(sizes == 0)
        probes = np.repeat(np.arange(count), np.where(dropped, 0, sizes))
        if not len(probes):
            raise ValueError("No probe is annotated with exactly one gene.")
        kept = np.array([name for probe in np.flatnonzero(~dropped) for name in names[probe]], object)
        numbers, self.genes_ = pd.factorize(kept, sort=True)
        self.n_probes_ = np.bincount(numbers)
        self._members = csr_array((np.ones(len(probes), np.float32), (probes, numbers)), (count, len(self.genes_)))
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        values = self._values(X, reset=False)
        if not (missing := np.isnan(values)).any():
            return (values @ self._members) / self.n_probes_.astype(values.dtype)
        with np.errstate(invalid="ignore"):
            return (np.where(missing, 0, values) @ self._members) / (~missing @ self._members)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        check_is_fitted(self)
        return self.genes_.copy()


class CommonGenes(SelectorMixin, _AllowsMissing):
    """Keep the genes that every cohort measured.

    X is the cohorts' tables stacked, as by ``pandas.concat``, with NaN where a cohort lacks a gene. With ``site``, a
    gene needs a value in some row of each site; without, in every row. After a fit on a DataFrame, a new DataFrame's
    genes are found by name, so it may have others and another order.
    """

    def fit(self, X: ArrayLike, y: object = None, site: ArrayLike | None = None) -> Self:
        measured = ~np.isnan(self._values(X, reset=True))
        if site is not None:
            sites, _ = pd.factorize(one_each("site", site, len(measured), "rows"))
            measured = np.array([measured[sites == number].any(axis=0) for number in np.unique(sites)])
        self.support_ = measured.all(axis=0)
        if not self.support_.any():
            raise ValueError("No gene was measured in every cohort. Check that all name their genes in the same way.")
        return self

    def transform(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            if len(absent := pd.Index(self.get_feature_names_out()).difference(X.columns)):
                raise ValueError(f"X lacks {len(absent)} of the common genes: {listed(absent)}.")
            X = X.reindex(columns=self.feature_names_in_)
        return super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        return self.support_


class LogScaler(OneToOneFeatureMixin, _AllowsMissing):
    """Take log2 of one cohort's expression, unless that has been done.

    Parameters
    ----------
    scale : {"auto", "linear", "log"}, default="auto"
        The scale of X. "auto" takes it as linear if its 99th percentile is above 100, and as logarithmic if no value
        is above 32. Anything between, values that could be ratios, and rows on different scales are errors.

    Attributes
    ----------
    scale_ : str
        "linear" or "log".
    floor_ : float
        Lower values are raised to it before the logarithm: 1 for intensities, which may be negative once their
        background is subtracted, and the least positive training value for smaller units.
    """

    def __init__(self, *, scale: str = "auto") -> None:
        self.scale = scale

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if self.scale not in ("auto", "linear", "log"):
            raise ValueError(f"scale must be 'auto', 'linear' or 'log', not {self.scale!r}.")
        values = self._values(X, reset=True)
        if np.isnan(values).all():
            raise ValueError("Every value is missing.")
        low, middle, top, high = np.nanquantile(values, [0, 0.5, 0.99, 1])
        self.scale_ = _recognise(low, middle, top, high) if self.scale == "auto" else self.scale
        self.floor_ = 1.0 if top > _MIN_INTENSITY else float(values.min(initial=1, where=values > 0))
        self._check_rows(X, values)
        return self

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        values = self._values(X, reset=False)
        self._check_rows(X, values)
        if self.scale_ == "log":
            return values.copy()
        floored = np.maximum(values, self.floor_)
        return np.log2(floored, out=floored)

    def _check_rows(self, X: ArrayLike, values: NDArray[Any]) -> None:
        if self.scale != "auto" or values.shape[1] < _ENOUGH_FEATURES:
            return
        highest = np.fmax.reduce(values, axis=1)
        other = highest > _MIN_INTENSITY if self.scale_ == "log" else highest <= _MAX_LOGARITHM
        if other.any():
            names: Sequence[Any] = list(X.index[other] if isinstance(X, pd.DataFrame) else np.flatnonzero(other))
            raise ValueError(
                f"The scale is {self.scale_}, but not in the samples {listed(map(str, names))}. "
                "Put all on one scale, or leave those out."
            )


def _recognise(low: float, middle: float, top: float, high: float) -> str:
    if top > _MIN_INTENSITY:
        return "linear"
    if high <= _MAX_LOGARITHM and (low < 0 or middle >= 2):
        return "log"
    raise ValueError(
        f"Values from {low:.4g} to {high:.4g}, with median {middle:.4g}, may or may not be logarithms. "
        'Set scale = "log" if they are, or scale = "linear" to take log2.'
    )

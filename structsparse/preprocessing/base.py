"""What the transformers that know sites and covariates share."""

import warnings
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from structsparse._checks import by_name, non_negative_each
from structsparse._frames import validated
from structsparse._wording import listed
from structsparse.preprocessing.affine import Affine, transform_rows
from structsparse.preprocessing.centring import CovariateCentring
from structsparse.preprocessing.covariates import CovariateCoding, Floats, covariate_frame, determines
from structsparse.preprocessing.observations import NO_SITE, Matrix, Observations

_ROW_FACTS = ("site", "keep", "remove")


class PreprocessingWarning(UserWarning):
    """Some features or samples could not be adjusted like the others."""


class Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Keeps float32 as float32, and names the sample and the feature of a bad value."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _observe(self, X: Any, reset: bool, **facts: Any) -> Observations:
        if not reset:
            check_is_fitted(self)
            X = by_name(self, X)
        ids = X.index if isinstance(X, pd.DataFrame) else None
        X = validated(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        return Observations.of(X, ids=ids, feature_names=getattr(self, "feature_names_in_", None), **facts)


class SiteTransformer(Transformer):
    """The scikit-learn interface over `learn`, `extend` and `apply`, which `Chain` calls on checked rows."""

    _needs_site: ClassVar[bool] = True
    new_sites: str
    sites_: list[str]
    centring_: CovariateCentring

    def learn(self, data: Observations, weight: Floats) -> Self:
        """Estimate everything from rows whose covariates are centred."""
        raise NotImplementedError

    def extend(self, data: Observations) -> None:
        """Add the sites of these rows, which are all new. Attributes are replaced, never written into."""
        raise NotImplementedError

    def apply(self, data: Observations) -> Matrix:
        raise NotImplementedError

    def extended(self, data: Observations) -> Self:
        """A copy that also knows the new sites among these rows."""
        other = copy(self)
        if (new := ~np.isin(data.site, self.sites_)).any():
            other.extend(data.take(new))
        return other

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Matrix:
        """Fit, and transform the same rows."""
        return self.fit(X, y, **params).transform(X, **{key: params[key] for key in _ROW_FACTS if key in params})

    def calibrate(self, X: ArrayLike, *, site: ArrayLike, **covariates: Any) -> Self:
        """Learn each new site from its own unlabelled rows, and remember it. Known sites stay as they are."""
        data = self._observe_roles(X, site, covariates, self._fitted_coding())
        self.__dict__ = self._calibrated(data).__dict__
        return self

    def notes(self, feature_names: NDArray[Any] | None) -> list[str]:
        """Sentences about the features that were not treated like the others."""
        return []

    def _notes(self, data: Observations) -> list[str]:
        return self.centring_.notes + self.notes(data.feature_names)

    def _fit(self, X: Any, y: Any, site: Any, weight: Any, covariates: dict[str, Any], **options: Any) -> Self:
        if self.new_sites not in ("error", "calibrate"):
            raise ValueError(f"new_sites must be 'error' or 'calibrate', not {self.new_sites!r}.")
        if site is None and self._needs_site:
            raise ValueError(f"{type(self).__name__} needs site=, with the site or batch of each row.")
        fresh = copy(self)  # a refused fit leaves the previous one whole
        data = fresh._observe_roles(X, site, covariates, None)
        n_rows = len(data.rows)
        weight = np.ones(n_rows) if weight is None else non_negative_each("sample_weight", weight, n_rows, "samples")
        if not weight.any():
            raise ValueError("Every sample_weight is zero.")
        if y is not None and data.covariates.size and determines(data.covariates, y):
            raise ValueError(
                f"The covariates {listed(map(repr, data.coding.levels))} determine y, so adjusting held-out rows with "
                "them would leak their labels. Remove the one that encodes it."
            )
        fresh.centring_ = CovariateCentring.learn(data, weight)
        fresh.learn(fresh.centring_.apply(data), weight, **options)
        self.__dict__ = fresh.__dict__
        _warn(self._notes(data))
        return self

    def _transform(self, X: Any, site: Any, covariates: dict[str, Any]) -> Matrix:
        data = self._observe_roles(X, site, covariates, self._fitted_coding())
        ready = self
        if unseen := self._unseen_sites(data):
            if site is None or self.new_sites == "error":
                raise unseen_site_error(unseen, self.sites_, "Call calibrate, or set new_sites='calibrate'")
            ready = self._calibrated(data)
        return ready.apply(ready.centring_.apply(data))

    def _unseen_sites(self, data: Observations) -> list[str]:
        return [name for name in data.sites if name not in self.sites_]

    def _calibrated(self, data: Observations) -> Self:
        centring = self.centring_.extended(data)
        other = self.extended(centring.apply(data))
        other.centring_ = centring
        known = self._notes(data)
        _warn([note for note in other._notes(data) if note not in known])
        return other

    def _fitted_coding(self) -> CovariateCoding:
        check_is_fitted(self)
        return self.centring_.coding

    def _observe_roles(self, X: Any, site: Any, roles: dict[str, Any], coding: CovariateCoding | None) -> Observations:
        data = self._observe(X, reset=coding is None)
        frames = [covariate_frame(values, role, len(data.rows)) for role, values in roles.items()]
        covariates = pd.concat(frames, axis=1) if frames else None
        return Observations.of(data.X, site, covariates, data.ids, data.feature_names, coding)


class LinearSiteTransformer(SiteTransformer):
    """One whose effect on a site's rows is an `Affine` map."""

    n_threads: int | None

    def affine(self, site: str, data: Observations) -> Affine:
        raise NotImplementedError

    def apply(self, data: Observations, out: Matrix | None = None) -> Matrix:
        return transform_rows(data, lambda site, part: [self.affine(site, part)], self.n_threads, out)


def unseen_site_error(unseen: list[str], known: list[str], advice: str) -> ValueError:
    trained = f"It knows the sites {listed(map(repr, known))}"
    if unseen == [NO_SITE]:
        return ValueError(f"The preprocessing depends on the site, so each sample's site must be given. {trained}.")
    trained = "It was trained without sites" if known == [NO_SITE] else trained
    return ValueError(f"The preprocessing is not calibrated for site {listed(map(repr, unseen))}. {trained}. {advice}.")


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, PreprocessingWarning, stacklevel=4)

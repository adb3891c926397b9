"""One outer fold: tune every model on its inner splits, refit, and predict the held-out rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from structsparse import metrics
from structsparse.study.folds import Fold
from structsparse.study.grids import Penalties, paper_grid, strongest_first
from structsparse.study.models import Fits, Model, TrainingSet
from structsparse.study.samples import Rows, Samples
from structsparse.study.scaling import Scaler
from structsparse.study.settings import Settings
from structsparse.study.weighting import balanced_weights, subject_weights

# Ranking penalties needs less precision than a map does.
_INNER_TOL_FACTOR = 10


@dataclass(frozen=True)
class TunedFit:
    """One model after tuning on one fold."""

    model: str
    fold: Fold
    penalties: Penalties
    inner_score: float
    inner_converged: NDArray[np.bool_]  # of every inner fit
    inner_empty: NDArray[np.bool_]
    coef: NDArray[np.float64]
    relative_gap: float
    converged: bool
    scores: NDArray[np.float64]  # of the fold's held-out rows


@dataclass(frozen=True)
class _Trial:
    """A model's grid on one inner split; the last axis is the grid's."""

    site_scores: NDArray[np.float64]  # a row per validation site that holds both classes
    converged: NDArray[np.bool_]
    empty: NDArray[np.bool_]


@dataclass(frozen=True)
class NestedValidation:
    """The data and models that the folds of a study share. Each training set is scaled once, for all the models."""

    X: NDArray[np.float32]
    samples: Samples
    models: Mapping[str, Model]
    settings: Settings
    n_threads: int

    def run(self, fold: Fold, on_split: Callable[[], object]) -> list[TunedFit]:
        """Call ``on_split`` after each inner split, and after the refit."""
        scaler, data = self._prepare(fold.train)
        grids = {name: strongest_first(self._grid(name, data)) for name in self.models}
        trials = []
        for train, validation in fold.inner:
            trials.append(self._try_grids(grids, train, validation))
            on_split()
        tuned = [self._refit(name, fold, scaler, data, grids[name], [each[name] for each in trials]) for name in grids]
        on_split()
        return tuned

    def _prepare(self, rows: Rows) -> tuple[Scaler, TrainingSet]:
        scaler = Scaler(self.n_threads)
        Z = scaler.fit_transform(self.X, self.samples.covariates, rows, subject_weights(self.samples, rows))
        return scaler, TrainingSet(Z, self.samples.y[rows], balanced_weights(self.samples, rows))

    def _grid(self, name: str, data: TrainingSet) -> Sequence[Penalties]:
        if name in self.settings.penalties:
            return self.settings.penalties[name]
        return paper_grid(name) if self.settings.grid == "paper" else self.models[name].default_grid(data)

    def _try_grids(self, grids: Mapping[str, list[Penalties]], train: Rows, validation: Rows) -> dict[str, _Trial]:
        scaler, data = self._prepare(train)
        trials = {}
        for name, points in grids.items():
            fits = self.models[name].fit(data, points, _INNER_TOL_FACTOR * self.settings.tol)
            site_scores = self._score_sites(validation, self._predict(scaler, fits, validation))
            trials[name] = _Trial(site_scores, fits.converged, np.count_nonzero(fits.coefs, axis=1) == 0)
        return trials

    def _predict(self, scaler: Scaler, fits: Fits, rows: Rows) -> NDArray[np.float64]:
        return scaler.scores(self.X, self.samples.covariates, rows, fits.coefs) + fits.intercepts[:, None]

    def _score_sites(self, rows: Rows, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The tuning measure within each site, or over all rows if the sites are too small to hold both classes."""
        measure = getattr(metrics, self.settings.tune)
        y, site, weight = self.samples.y[rows], self.samples.site[rows], subject_weights(self.samples, rows)
        groups = [site == name for name in np.intersect1d(site[y == 0], site[y == 1])] or [np.ones(len(rows), bool)]
        return np.array([[measure(y[group], point[group], weight[group]) for point in scores] for group in groups])

    def _refit(
        self, name: str, fold: Fold, scaler: Scaler, data: TrainingSet, points: list[Penalties], trials: list[_Trial]
    ) -> TunedFit:
        inner_scores = np.vstack([trial.site_scores for trial in trials]).mean(axis=0)
        best = int(inner_scores.round(12).argmax())  # the first of equals, which is the strongest
        fits = self.models[name].fit(data, [points[best]], self.settings.tol)
        return TunedFit(
            model=name,
            fold=fold,
            penalties=points[best],
            inner_score=inner_scores[best],
            inner_converged=np.concatenate([trial.converged for trial in trials]),
            inner_empty=np.concatenate([trial.empty for trial in trials]),
            coef=fits.coefs[0],
            relative_gap=fits.relative_gaps[0],
            converged=fits.converged[0],
            scores=self._predict(scaler, fits, fold.test)[0],
        )

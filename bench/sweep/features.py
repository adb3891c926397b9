"""What the sweep times. A job is given a cohort, sets up what it needs, and returns the call to time."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.masking import apply_mask
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import structsparse as ss
from bench.sweep.inputs import SIZES, Cohort
from structsparse import io, metrics
from structsparse import preprocessing as pre
from structsparse.report.page import write_report
from structsparse.study.zoo import TrainingSet, make_model

Call = Callable[[], object]
Job = Callable[[Cohort], Call]

_BUT_PAPER = tuple(size for size in SIZES if size != "paper")
_BUT_REAL = tuple(size for size in SIZES if size != "real")
_ENET, _TV = {"l1": 1, "l2": 10}, {"l1": 1, "l2": 10, "tv": 1}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str  # of cohort
    job: Job
    peer: tuple[str, Job] | None = None
    sizes: tuple[str, ...] = SIZES


def _model(c: Cohort, ray: dict[str, float], y: Any = None, kind: Any = ss.StructuredClassifier, **options: Any) -> Any:
    """At a fifth of the penalty that empties it."""
    model, task = kind(**ray, **options, n_threads=1), {"task": c.site} if kind is ss.MultiTaskClassifier else {}
    scale = ss.critical_scale(model, c.Z, c.y if y is None else y, **task) / 5
    return model.set_params(**{name: scale * weight for name, weight in ray.items()})


def _fit(c: Cohort, ray: dict[str, float], y: Any = None, **options: Any) -> Call:
    return partial(_model(c, ray, y, **options).fit, c.Z, c.y if y is None else y)


def _fit_tasks(c: Cohort, ray: dict[str, float]) -> Call:
    return partial(_model(c, ray, kind=ss.MultiTaskClassifier).fit, c.Z, c.y, task=c.site)


def _random(c: Cohort, *shape: int) -> Any:
    """Uniform numbers, with a last axis of the features."""
    return np.random.default_rng(0).random((*shape, c.X.shape[1]))


def _network(c: Cohort) -> ss.Graph:
    """Three weighted edges from each gene, to genes at random."""
    p = c.X.shape[1]
    ends = (np.arange(p) + 1 + ((p - 1) * _random(c, 3)).astype(int)) % p
    edges = np.unique(np.sort(np.column_stack([np.tile(np.arange(p), 3), ends.ravel()])), axis=0)
    return ss.Graph(edges, n_features=p, weights=np.linspace(0.5, 1.5, len(edges)))


def _search(search: Any, c: Cohort) -> Call:
    model = _model(c, _ENET)
    return partial(search(model, {"l1": model.l1 * np.geomspace(3, 0.3, 8)}, cv=3).fit, c.Z, c.y)


def _baseline(name: str, c: Cohort) -> Call:
    """A study's own steps on one training set, from its default grid to the scores of every point."""

    def tune() -> object:
        model, rows = make_model(name), TrainingSet(Z, c.y, np.ones(len(c.y)), c.site)
        return model.validate(rows, model.grid(rows, "default"), 1e-3, Z[:10])

    Z = c.Z
    return tune


def _svc_grid(c: Cohort) -> Call:
    def tune() -> object:
        gram = (Z @ Z.T).astype(np.float64)
        return [SVC(kernel="precomputed", **point).fit(gram, c.y) for point in points]

    Z, points = c.Z, make_model("svm").grid(TrainingSet(c.Z, c.y, np.ones(len(c.y)), c.site), "default")
    return tune


def _named(c: Cohort) -> pd.DataFrame:
    return pd.DataFrame(c.Z, columns=c.frame.index)


def _study(c: Cohort) -> Call:
    c.settings  # noqa: B018 (it writes the files)
    return c.study


def _holed(c: Cohort) -> Any:
    return np.where(_random(c, len(c.X)) < 0.02, np.nan, c.X)


def _scores(c: Cohort) -> Any:
    return c.y + np.random.default_rng(0).normal(size=(90, len(c.y)))


def _command(*words: object, **options: Any) -> Call:
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            words += (f"--{name}", value)
    return partial(subprocess.run, [*map(str, words)], check=True, capture_output=True)


_cli = partial(_command, Path(sys.executable).with_name("structsparse"))


def _study_command(c: Cohort, *flags: str) -> Call:
    return _cli("study", c.samples, "--overwrite", *flags, **c.settings)


def _report(c: Cohort) -> Call:
    return partial(write_report, c.result, c.folder / "report")


def _predict(c: Cohort) -> Call:
    return partial(ss.predict_samples, c.model_file, c.samples, **c.sources)


def _read_table(path: Path, c: Cohort) -> Call:
    return partial(io.read_feature_table, path, c.ids)


def _read_images(paths: list[Path]) -> None:
    for path in paths:
        np.asarray(nib.load(path).dataobj)


# fmt: off
FEATURES = [
    Feature("read images", "images", lambda c: partial(io.load_masked, c.images, c.mask),
            ("nibabel, without masking", lambda c: partial(_read_images, c.images))),
    Feature("read and smooth images", "images", lambda c: partial(io.load_masked, c.images, c.mask, smooth=6),
            ("nilearn", lambda c: partial(apply_mask, c.images, c.mask.to_image(), smoothing_fwhm=6))),
    Feature("read a CSV, samples in columns", "genes", lambda c: _read_table(c.by_columns, c),
            ("pandas", lambda c: partial(pd.read_csv, c.by_columns, index_col=0))),
    Feature("read a CSV, samples in rows", "genes", lambda c: _read_table(c.by_rows, c),
            ("pandas", lambda c: partial(pd.read_csv, c.by_rows, index_col=0))),
    Feature("read Parquet", "genes", lambda c: _read_table(c.parquet, c),
            ("pandas", lambda c: partial(pd.read_parquet, c.parquet, use_threads=False))),
    Feature("`prepare` a series matrix", "genes",
            lambda c: partial(ss.prepare_cohorts, c.series, c.folder / "series", overwrite=True)),
    Feature("`prepare` CEL files, a tenth of n", "genes",
            lambda c: partial(ss.prepare_cohorts, c.arrays, c.folder / "arrays", overwrite=True), sizes=_BUT_REAL),

    Feature("`SiteScaler`", "images", lambda c: partial(pre.SiteScaler(n_threads=1).fit_transform, c.X, site=c.site),
            ("`StandardScaler`", lambda c: partial(StandardScaler().fit_transform, c.X))),
    Feature("`ConfoundRemover`", "genes",
            lambda c: partial(pre.ConfoundRemover(n_threads=1).fit_transform, c.X, remove=c.ages),
            ("`LinearRegression`", lambda c: lambda: c.X - LinearRegression().fit(c.ages, c.X).predict(c.ages))),
    Feature("`ComBat`", "genes",
            lambda c: partial(pre.ComBat(n_threads=1).fit_transform, c.X, site=c.site, keep=c.ages)),
    Feature("`QuantileNormalizer`", "genes", lambda c: partial(pre.QuantileNormalizer(n_threads=1).fit_transform, c.X)),
    Feature("`MissingValueImputer`", "genes", lambda c: partial(pre.MissingValueImputer().fit_transform, _holed(c)),
            ("`SimpleImputer`", lambda c: partial(SimpleImputer().fit_transform, _holed(c)))),
    Feature("`match_samples`, tall", "tall", lambda c: partial(pre.match_samples, c.y == 1, c.ages, site=c.site),
            sizes=_BUT_PAPER),

    Feature("ElasticNet", "images", lambda c: _fit(c, _ENET)),
    Feature("ElasticNet, penalty factors", "images", lambda c: _fit(c, _ENET, penalty_factor=0.5 + _random(c))),
    Feature("ElasticNet, two covariates", "genes", lambda c: _fit(c, _ENET, n_covariates=2)),
    Feature("ElasticNet, four classes", "genes", lambda c: _fit(c, _ENET, 2 * c.y + (c.Z[:, 0] > 0))),
    Feature("ElasticNet, tall", "tall", lambda c: _fit(c, _ENET), sizes=_BUT_PAPER),
    Feature("ElasticNet, a DataFrame", "genes", lambda c: partial(_model(c, _ENET).fit, _named(c), c.y)),
    Feature("GraphNet", "images", lambda c: _fit(c, _ENET | {"graphnet": 10}, structure=c.grid)),
    Feature("ElasticNet-TV", "images", lambda c: _fit(c, _TV, structure=c.grid)),
    Feature("ElasticNet-TV, regression", "images",
            lambda c: _fit(c, _TV, c.y + c.Z[:, 0], kind=ss.StructuredRegressor, structure=c.grid)),
    Feature("ElasticNet-TV, mesh", "mesh", lambda c: _fit(c, _TV, structure=c.mesh), sizes=_BUT_PAPER),
    Feature("ElasticNet-TV, random graph", "genes", lambda c: _fit(c, _TV | {"tv": 0.1}, structure=_network(c))),
    Feature("group lasso, groups of 20", "genes",
            lambda c: _fit(c, {"group": 1}, groups=np.arange(c.X.shape[1]) // 20)),
    Feature("multi-task L21", "genes", lambda c: _fit_tasks(c, {"l21": 1})),
    Feature("multi-task l1 and net", "genes", lambda c: _fit_tasks(c, {"l1": 1, "net": 10})),
    Feature("multi-task trace", "genes", lambda c: _fit_tasks(c, {"trace": 1})),
    Feature("`PenaltySearchCV`, 8 points, 3 folds", "genes", partial(_search, ss.PenaltySearchCV),
            ("`GridSearchCV`", partial(_search, GridSearchCV))),
    Feature("`svm`, default grid", "images", partial(_baseline, "svm"), ("`SVC`", _svc_grid)),
    Feature("`svm`, default grid, tall", "tall", partial(_baseline, "svm"), sizes=_BUT_PAPER),
    Feature("`rf`, 500 trees", "genes", partial(_baseline, "rf")),
    Feature("`decision_function`", "images", lambda c: partial(_fit(c, _ENET)().decision_function, c.Z),
            ("`X @ w`", lambda c: partial(np.matmul, c.Z, c.Z[0]))),

    Feature("AUC of 90 models", "genes", lambda c: partial(metrics.auc, c.y, _scores(c)),
            ("`roc_auc_score`", lambda c: partial(np.apply_along_axis, partial(roc_auc_score, c.y), 1, _scores(c)))),
    Feature("an AUC's interval, tall", "tall",
            lambda c: partial(metrics.mean_score, "auc", c.y, _scores(c)[0], fold=c.site), sizes=_BUT_PAPER),
    Feature("`r_beta` of 100 maps", "images", lambda c: partial(metrics.r_beta, _random(c, 100)),
            ("`corrcoef`", lambda c: partial(np.corrcoef, _random(c, 100)))),

    Feature("default study, images", "images", _study, sizes=_BUT_PAPER),
    Feature("default study, genes", "genes", _study),
    Feature("report, images", "images", _report),
    Feature("report, genes", "genes", _report),
    Feature("`predict_samples`, images", "images", _predict),
    Feature("`predict_samples`, genes", "genes", _predict),
    Feature("`save`", "images", lambda c: partial(ss.save, ss.load(c.model_file), c.folder / "saved.npz")),
    Feature("`load`", "images", lambda c: partial(ss.load, c.model_file)),

    Feature("`structsparse --help`", "genes", lambda c: _cli("--help"), sizes=("tiny",)),
    Feature("`structsparse study --dry-run`", "genes",
            lambda c: _study_command(c, "--dry-run"),
            ("importing scikit-learn and pandas", lambda c: _command(sys.executable, "-c", "import sklearn, pandas")),
            ("tiny", "paper")),
    Feature("`structsparse study`, images", "images", _study_command, sizes=("tiny",)),
    Feature("`structsparse study`, genes", "genes", _study_command, sizes=("real",)),
    Feature("`structsparse predict`", "genes",
            lambda c: _cli("predict", c.model_file, c.samples, "--overwrite", out=c.folder / "new.csv", **c.sources),
            sizes=("tiny", "paper")),
    Feature("`structsparse prepare`", "genes",
            lambda c: _cli("prepare", c.series, "--overwrite", out=c.folder / "series"), sizes=("tiny", "paper")),
]
# fmt: on

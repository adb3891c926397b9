"""From a design to its results: every stage of a study, in order."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from structsparse import metrics
from structsparse._native import serial_blas
from structsparse.engine import Engine, Progress
from structsparse.saved import Linear, StudyModel
from structsparse.study.bootstraps import run_bootstraps
from structsparse.study.cohorts import cohort_table
from structsparse.study.concerns import find_concerns
from structsparse.study.design import Design
from structsparse.study.disjoint import compare_halves
from structsparse.study.fitting import TunedFit
from structsparse.study.folds import Splitter
from structsparse.study.nested import Fits, validate
from structsparse.study.notes import Note
from structsparse.study.reruns import run_learning_curve, run_permutations, run_retunings
from structsparse.study.results import StudyResult
from structsparse.study.scoring import has_probabilities
from structsparse.study.subsets import subset_table, tune_subsets
from structsparse.study.tables import core_tables, truth
from structsparse.study.weighting import subject_weights


def conduct_study(design: Design, units: Path | None, scheduler: str | None, progress: Progress | None) -> StudyResult:
    """Finished units of work are saved in the folder ``units``, and read from it if they are there."""
    bench, settings, samples, notes = design.bench, design.bench.settings, design.bench.samples, list(design.notes)
    engine = Engine(
        bench,
        inputs=design.inputs(),
        folder=units,
        seed=settings.seed,
        n_threads=settings.threads,
        memory=settings.memory_bytes,
        scheduler=scheduler,
        progress=progress,
    )
    with (
        engine,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),  # the study counts them
        serial_blas(),  # the measures' products are too small to share among threads
    ):
        fits = validate(engine, bench, [*design.outer, design.final])
        tables, bootstrap_maps = _analyse(engine, design, fits, notes)
        tables |= core_tables(fits, samples, settings, tables)
    notes += find_concerns(fits, tables, settings)
    splitter = Splitter(samples, settings)
    if settings.match:
        tables["balance"] = splitter.matching(samples.rows).balance

    finals = {name: own[-1].fit for name, own in fits.items()}
    fold_maps = {name: np.array([each.fit.map for each in own[:-1]], np.float32) for name, own in fits.items()}
    selections = {name: metrics.selection_frequency(maps) for name, maps in (fold_maps | bootstrap_maps).items()}
    people = {"sample": samples.ids, "site": samples.site, "subject": samples.subject}
    return StudyResult(
        **tables,
        cohorts=cohort_table(splitter),
        samples=pd.DataFrame(
            people | {"truth": truth(samples, samples.rows), "weight": subject_weights(samples, samples.rows)}
        ),
        covariates=samples.covariates,
        weights={name: fit.map for name, fit in finals.items()},
        task_weights={
            name: pd.DataFrame(fit.task_coefs.T, columns=list(fit.tasks))
            for name, fit in finals.items()
            if fit.task_coefs is not None
        },
        fold_weights=fold_maps,
        selection={name: each.frequency for name, each in selections.items()},
        signs={name: each.positive - each.negative for name, each in selections.items()},
        saved={name: _saved_model(design, own[-1]) for name, own in fits.items()},
        space=design.space,
        groups=design.groups,
        settings=settings,
        notes=notes,
        n_reused=engine.n_reused,
    )


def _analyse(
    engine: Engine, design: Design, fits: Fits, notes: list[Note]
) -> tuple[dict[str, pd.DataFrame], dict[str, NDArray[np.float32]]]:
    """The tables that need more fits, and each model's bootstrapped maps."""
    bench, settings = design.bench, design.bench.settings
    points = {name: own[-1].tuning.penalties for name, own in fits.items()}
    tables, maps = {"disjoint": compare_halves(engine, bench, design.halves, points)}, {}
    analysed = {name: fits[name] for name in settings.analysed}
    tuned = tune_subsets(engine, bench, design.subsets, analysed, notes)
    if settings.subsets:
        tables["subsets"] = subset_table(bench, design.subsets, tuned)
    if settings.bootstraps:
        bootstraps = run_bootstraps(engine, bench, design.subsets, tuned, notes)
        tables, maps = tables | bootstraps.tables, bootstraps.maps
    if settings.retunings:
        tables["retunings"] = run_retunings(engine, bench, design.retunings, fits, notes)
    if settings.learning_curve:
        tables["learning_curve"] = run_learning_curve(engine, bench, design.learning_curve, analysed, notes)
    if settings.permutations:
        tables["permutations"] = run_permutations(engine, bench, notes)
    return tables, maps


def _saved_model(design: Design, final: TunedFit) -> StudyModel:
    settings, fit = design.bench.settings, final.fit
    logistic = has_probabilities(settings, final.model)
    coef, intercept = (fit.task_coefs, fit.task_intercepts) if fit.tasks else (fit.coef, fit.intercept)
    return StudyModel(
        name=final.model,
        target=settings.target,
        classes=design.bench.samples.classes,
        space=design.space,
        chain=design.chain,
        predictor=fit.forest or Linear(np.asarray(coef), np.asarray(intercept), logistic, fit.tasks),
        threshold=settings.threshold if logistic else 0.5,
        site_column=settings.site,
    )

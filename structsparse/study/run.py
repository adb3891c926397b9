"""A study from start to finish."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from structsparse.io import Volume, compute_mask, drop_islands, load_mask, load_masked
from structsparse.io.masks import ISLAND_VOXELS
from structsparse.structures import Grid
from structsparse.study.duplicates import join_duplicates
from structsparse.study.folds import plan_folds
from structsparse.study.models import make_model
from structsparse.study.nested import NestedValidation
from structsparse.study.output import check_folder, create_folder, is_marked, write_study
from structsparse.study.progress import Progress, start_stage
from structsparse.study.results import StudyResult, collect_results
from structsparse.study.samples import Samples, read_samples
from structsparse.study.settings import Settings, resolve_settings
from structsparse.study.spreads import check_spreads


def run_study(
    samples: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> StudyResult:
    """Score models by nested cross-validation, then tune and fit each on all rows.

    Parameters
    ----------
    samples : path, default=None
        A table with a row per image. It may come from ``config`` instead.
    out : path, default=None
        The folder for the tables, maps and settings. None writes nothing.
    config : path, default=None
        A study.toml. Keywords that are not None override it.
    overwrite : bool, default=False
        Whether to replace an earlier study in ``out``.
    progress : callable, default=None
        Called with the name of a stage, its steps done and its steps in all.
    **settings
        The fields of :class:`Settings`, of which ``images`` and ``target`` are required.

    Raises
    ------
    ValueError, OSError
        For bad input, before any fit.
    """
    resolved = resolve_settings(None if config is None else Path(config), {"samples": samples, **settings})
    if out is None:
        return _study(resolved, progress)
    out = Path(out).expanduser()
    inputs = [path for path in (resolved.samples, resolved.mask) if path]
    if config and not is_marked(Path(config)):
        inputs.append(Path(config))
    check_folder(out, inputs, overwrite)
    with create_folder(out):
        result = _study(resolved, progress)
        check_folder(out, inputs, overwrite)  # another study may have finished there meanwhile
        write_study(result, out)
    return result


def _study(settings: Settings, progress: Progress | None) -> StudyResult:
    n_threads = settings.threads or joblib.cpu_count()
    notes: list[str] = []
    samples = read_samples(settings, notes)
    mask = _choose_mask(settings, samples, notes, progress)
    on_image = start_stage(progress, "Reading images", len(samples.images))
    X = load_masked(samples.images, mask, n_threads=n_threads, on_image=on_image)
    check_spreads(X, samples.images)
    with threadpool_limits(n_threads):
        samples = join_duplicates(samples, X, notes)
    outer, final = plan_folds(samples, settings.seed, notes)

    structure = Grid(mask.values)
    models = {name: make_model(name, structure, settings.max_iter, n_threads) for name in settings.models}
    validation = NestedValidation(X, samples, models, settings, n_threads)
    on_split = start_stage(progress, "Fitting", sum(len(fold.inner) + 1 for fold in [*outer, final]))
    with threadpool_limits(1, user_api="blas"):  # idle BLAS threads spin, and would slow the solvers' own
        fits = [fit for fold in [*outer, final] for fit in validation.run(fold, on_split)]

    settings = replace(settings, negative=samples.classes[0], positive=samples.classes[1])
    return collect_results(fits, samples, mask, settings, [_describe(samples, mask, settings), *notes])


def _choose_mask(settings: Settings, samples: Samples, notes: list[str], progress: Progress | None) -> Volume:
    if settings.mask:
        whole = load_mask(settings.mask, settings.mask_threshold)
    else:
        whole = compute_mask(samples.images, on_image=start_stage(progress, "Computing a mask", len(samples.images)))
        notes.append(
            "No mask was given. It is the voxels that are finite in every image and non-zero in at least half."
        )
    mask = drop_islands(whole)
    if dropped := whole.values.sum() - mask.values.sum():
        notes.append(f"Dropped {dropped} of the mask's voxels, which lay in islands of under {ISLAND_VOXELS}.")
    return mask


def _describe(samples: Samples, mask: Volume, settings: Settings) -> str:
    (negative, positive), counts = samples.classes, np.bincount(samples.y)
    design = f"each of {len(np.unique(samples.site))} sites" if settings.site else "each of five stratified folds"
    people = "" if settings.subject else " Without --subject, each row is taken as a different person."
    covariates = ", ".join(map(repr, settings.covariates)) or "none"
    return (
        f"Positive class {positive!r} ({counts[1]} images) against {negative!r} ({counts[0]}): "
        f"{len(np.unique(samples.subject))} subjects, {mask.values.sum():,} voxels, {design} held out in turn. "
        f"Covariates regressed out: {covariates}.{people}"
    )

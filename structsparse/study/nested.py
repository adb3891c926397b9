"""Nested validation as units of work: tune every model on a fold's inner splits, refit, and predict its held-out rows.

The study's own folds are few, so each inner split is a unit. An analysis has many folds, so each fold is one.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from structsparse.engine import Context, Engine, Unit
from structsparse.metrics import MEASURES
from structsparse.study.fitting import Grids, Saved, TunedFit, Tuning, Workbench, restore_fit
from structsparse.study.folds import Fold
from structsparse.study.notes import Note
from structsparse.study.samples import Rows
from structsparse.study.zoo import Penalties

Fits: TypeAlias = Mapping[str, Sequence[TunedFit]]  # each model's, on the study's own folds
Trials: TypeAlias = Sequence[Mapping[str, Saved]]  # for each inner split, each model's


def validate(engine: Engine, bench: Workbench, folds: Sequence[Fold]) -> dict[str, list[TunedFit]]:
    """Each model's fits, in the order of the folds."""
    names, memory = bench.settings.models, bench.unit_memory
    units = [Unit(str(at), _grids, {"names": names, "train": fold.train}, memory) for at, fold in enumerate(folds)]
    grids = engine.run("Building the grids", units)
    units = [
        Unit(f"{at}/{k}", _try_grids, {"grids": grids[at], "train": train, "validation": validation}, memory)
        for at, fold in enumerate(folds)
        for k, (train, validation) in enumerate(fold.inner)
    ]
    # The final fold comes last and is the largest. Started first, it leaves no core waiting for it at the end.
    trials = reversed(engine.run("Tuning", units[::-1]))
    tunings = [_tunings(bench, own, [next(trials) for _ in fold.inner]) for fold, own in zip(folds, grids, strict=True)]
    units = [
        Unit(str(at), _refit, {"points": _chosen(tunings[at]), "train": fold.train, "test": fold.test}, memory)
        for at, fold in enumerate(folds)
    ]
    refits = engine.run("Refitting", units[::-1])[::-1]
    return {
        name: [
            TunedFit(name, fold, tuning[name], restore_fit(refit[name]["fit"]), refit[name]["scores"])
            for fold, tuning, refit in zip(folds, tunings, refits, strict=True)
        ]
        for name in names
    }


def nest_folds(
    engine: Engine, stage: str, bench: Workbench, folds: Sequence[Fold], fits: Fits, notes: list[Note]
) -> list[dict[str, Saved]]:
    """What `nest` gives for each fold and each model of ``fits``. What those already hold is not computed again."""
    done: dict[str, dict[str, Saved]] = {}  # by all of a fold's splits
    refitted: dict[str, dict[str, Saved]] = {}  # by its outer split alone
    for name, own in fits.items():
        for fit in own:
            known = {"penalties": fit.tuning.penalties, "scores": fit.scores, "grid": fit.tuning.points}
            done.setdefault(fit.fold.key, {})[name] = refitted.setdefault(fit.fold.outer_key, {})[name] = known
    new = {fold.key: fold for fold in folds if fold.key not in done}
    units = [
        Unit(key, nest, {"fold": fold, "names": list(fits), "known": refitted.get(fold.outer_key)}, bench.unit_memory)
        for key, fold in new.items()
    ]
    done |= _run_new(engine, stage, units, notes)
    return [done[fold.key] for fold in folds]


def refit_parts(
    engine: Engine, stage: str, bench: Workbench, folds: Sequence[Fold], fits: Fits, notes: list[Note]
) -> list[dict[str, Saved]]:
    """Like `nest_folds`, for folds that train on part of one of the study's own, and keep its penalties."""
    whole = {name: {fit.fold.test.tobytes(): fit for fit in own} for name, own in fits.items()}
    done: dict[str, dict[str, Saved]] = {}
    units = {}
    for fold in folds:
        own = {name: whole[name][fold.test.tobytes()] for name in fits}
        if all(fit.fold.outer_key == fold.outer_key for fit in own.values()):
            done[fold.outer_key] = {name: {"scores": fit.scores} for name, fit in own.items()}
        else:
            arguments = {"points": {name: fit.tuning.penalties for name, fit in own.items()}, "fold": fold}
            units[fold.outer_key] = Unit(fold.outer_key, _score_part, arguments, bench.unit_memory)
    done |= _run_new(engine, stage, list(units.values()), notes)
    return [done[fold.outer_key] for fold in folds]


def _run_new(engine: Engine, stage: str, units: Sequence[Unit], notes: list[Note]) -> dict[str, dict[str, Saved]]:
    """The results by the units' names."""
    if not units:
        return {}
    results = engine.run(stage, units)
    notes += note_unconverged(stage, results)
    return {unit.name: result for unit, result in zip(units, results, strict=True)}


def note_unconverged(stage: str, results: Sequence[Mapping[str, Saved]]) -> list[Note]:
    counts = {name: sum(result[name]["n_unconverged"] for result in results) for name in results[0]}
    return [
        Note("unconverged", f"{name}: {count} fits did not converge in the analysis {stage!r}.", True, name)
        for name, count in counts.items()
        if count
    ]


def nest(
    bench: Workbench, context: Context, *, fold: Fold, names: Sequence[str], known: Mapping[str, Saved] | None = None
) -> dict[str, Saved]:
    """One whole fold of an analysis: each model's ``penalties``, held-out ``scores`` and ``n_unconverged`` fits.

    ``known`` has the ``grid`` and the first two from another tuning of the same training set, which may spare a refit.
    Each step preprocesses anew, so that only one copy of X is alive at a time.
    """
    if known:
        grids = {name: known[name]["grid"] for name in names}
    else:
        grids = _grids(bench, context, names=names, train=fold.train)
    choices = {name: points for name, points in grids.items() if len(points) > 1}
    splits = fold.inner if choices else []
    trials = [_try_grids(bench, context, grids=choices, train=train, validation=rows) for train, rows in splits]
    tunings, known = _tunings(bench, grids, trials), known or {}
    changed = {name: point for name, point in _chosen(tunings).items() if point != known.get(name, {}).get("penalties")}
    refits = _refit(bench, context, points=changed, train=fold.train, test=fold.test) if changed else {}
    return {
        name: {
            "penalties": tuning.penalties,
            "scores": (refits if name in refits else known)[name]["scores"],
            "n_unconverged": (~tuning.converged).sum() + (name in refits and not refits[name]["fit"].converged),
        }
        for name, tuning in tunings.items()
    }


def _tunings(bench: Workbench, grids: Grids, trials: Trials) -> dict[str, Tuning]:
    greater_is_better = MEASURES[bench.settings.tune].greater_is_better
    return {
        name: Tuning.of(points, [split[name] for split in trials if name in split], greater_is_better)
        for name, points in grids.items()
    }


def _chosen(tunings: Mapping[str, Tuning]) -> dict[str, Penalties]:
    return {name: tuning.penalties for name, tuning in tunings.items()}


def _grids(bench: Workbench, context: Context, *, names: Sequence[str], train: Rows) -> Grids:
    fixed = {name: bench.fixed_grid(name) for name in names}
    return fixed if all(fixed.values()) else bench.prepare(train, context.n_threads).grids(names)


def _try_grids(bench: Workbench, context: Context, *, grids: Grids, train: Rows, validation: Rows) -> dict[str, Saved]:
    return bench.prepare(train, context.n_threads).try_grids(grids, validation)


def _score_part(bench: Workbench, context: Context, *, points: Mapping[str, Penalties], fold: Fold) -> dict[str, Saved]:
    refits = _refit(bench, context, points=points, train=fold.train, test=fold.test)
    return {
        name: {"scores": own["scores"], "n_unconverged": int(not own["fit"].converged)} for name, own in refits.items()
    }


def _refit(
    bench: Workbench, context: Context, *, points: Mapping[str, Penalties], train: Rows, test: Rows
) -> dict[str, Saved]:
    return bench.prepare(train, context.n_threads).refit(points, test)

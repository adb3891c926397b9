"""The steps of ``structsparse prepare``, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from structsparse._native import thread_count
from structsparse.io.geo import Series, read_series
from structsparse.io.tables import match_key
from structsparse.prepare import expression, genes, samples
from structsparse.prepare.config import Cohort, read_cohorts, within
from structsparse.prepare.output import Prepared, writing
from structsparse.prepare.record import Record
from structsparse.preprocessing.probes import CommonGenes
from structsparse.study.progress import Progress, start_stage


def prepare_cohorts(
    config: str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Prepared:
    """Turn the cohorts of a TOML file into log2 tables of their common genes, and write those in ``out`` if given.

    Each cohort's values come from its own arrays alone. Whatever pools cohorts or learns from labels is left to the
    study, which does it inside its folds.
    """
    config, threads = Path(config).expanduser(), thread_count(threads)
    cohorts = read_cohorts(config)
    if out is None:
        return _prepare(cohorts, threads, progress)
    with writing(Path(out).expanduser(), config, cohorts, overwrite) as write:
        write(prepared := _prepare(cohorts, threads, progress))
    return prepared


@dataclass(frozen=True)
class _Plan:
    """What can be known, and found wrong, before any value is read."""

    cohort: Cohort
    record: Record
    samples: pd.DataFrame
    annotation: genes.Annotation | None
    source: Series | dict[str, Path]


def _prepare(cohorts: list[Cohort], threads: int, progress: Progress | None) -> Prepared:
    plans = [_plan(cohort) for cohort in cohorts]
    table = samples.join([plan.samples for plan in plans])
    n_files = sum(len(plan.samples) for plan in plans if plan.cohort.cel)
    tick = start_stage(progress, "Preparing cohorts", n_files + len(plans))
    values = {plan.cohort.name: _gene_values(plan, tick, threads) for plan in plans}
    records = [plan.record for plan in plans]
    values = _common_genes(values, records)
    return Prepared(
        samples=table,
        genes=values,
        record=pd.DataFrame([step for record in records for step in record.steps]),
        dropped=pd.DataFrame(
            [row for record in records for row in record.dropped], columns=["cohort", "step", "unit", "name", "reason"]
        ),
        notes=[note for record in records for note in record.notes] + _shared_subjects(table),
    )


def _plan(cohort: Cohort) -> _Plan:
    record = Record(cohort.name)
    with within(f"Cohort {cohort.name}"):
        series = read_series(cohort.series) if cohort.series else None
        described = samples.describe(cohort, series)
        kept = samples.select(cohort, described, series, record)
        if cohort.cel:
            files = expression.find_cels(cohort.cel, kept.index, described.index, record)
            return _Plan(cohort, record, kept, genes.read_annotation(cohort, []), files)
        assert series
        expression.check_in_series(series, kept.index, described.index, record)
        return _Plan(cohort, record, kept, genes.read_annotation(cohort, series.samples.get("platform_id", [])), series)


def _gene_values(plan: _Plan, tick: Callable[[], object], threads: int) -> pd.DataFrame:
    with within(f"Cohort {plan.cohort.name}"):
        if isinstance(plan.source, Series):
            probes = expression.from_series(plan.cohort, plan.source, plan.samples.index, plan.record)
        else:
            probes = expression.from_cels(plan.cohort, plan.source, plan.record, tick, threads)
        values = genes.average(plan.cohort, probes, plan.annotation, plan.record)
    tick()
    return values


def _common_genes(values: dict[str, pd.DataFrame], records: list[Record]) -> dict[str, pd.DataFrame]:
    a_row_each = pd.concat([pd.Series(0.0, table.columns) for table in values.values()], axis=1, sort=False).T
    common = pd.Index(CommonGenes().fit(a_row_each).get_feature_names_out())
    for table, record in zip(values.values(), records, strict=True):
        record.step("common genes", "gene", len(common), {"not in every cohort": table.columns.difference(common)})
        if missing := int(table[common].isna().to_numpy().sum()):
            record.note(f"{missing} values are missing, so a study needs --max-missing.")
    return {name: table[common] for name, table in values.items()}


def _shared_subjects(table: pd.DataFrame) -> list[str]:
    if "subject" not in table:
        return []
    count = (table["cohort"].groupby(table["subject"].map(match_key)).nunique() > 1).sum()
    return [f"{count} subjects are in more than one cohort, and each is taken to be one person."] if count else []

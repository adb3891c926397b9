"""The prepared tables, and their folder. Only an earlier run's files are replaced, and only when asked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from structsparse.io import write_csv, write_matrix
from structsparse.prepare.config import Cohort, is_cohort_name
from structsparse.study.output import MARKER, Layout, check_folder, create_folder, is_marked, replacing

_NOTES = "prepared.txt"
_COHORTS = "Cohorts: "
_TABLES = ("samples", "record", "dropped")
_DECIMALS = 6


@dataclass(frozen=True)
class Prepared:
    """``genes`` maps each cohort to its samples x genes. docs/prepare.md describes the other tables."""

    samples: pd.DataFrame
    genes: dict[str, pd.DataFrame]
    record: pd.DataFrame
    dropped: pd.DataFrame
    notes: list[str]

    def study_arguments(self, out: Path) -> list[str]:
        """The arguments of a ``structsparse study`` on these tables, once they are written in ``out``."""
        arguments = [str(out / "samples.csv"), "--target", "label"]
        arguments += ["--site", "cohort"] * (len(self.genes) > 1)
        arguments += ["--subject", "subject"] * ("subject" in self.samples)
        arguments += ["--max-missing", "0.2"] * any(table.isna().to_numpy().any() for table in self.genes.values())
        return arguments + [part for name in self.genes for part in ("--features", str(out / _gene_file(name)))]


def _gene_file(cohort: str) -> str:
    return f"genes/{cohort}.csv"


@contextmanager
def writing(
    out: Path, config: Path, cohorts: Sequence[Cohort], overwrite: bool
) -> Iterator[Callable[[Prepared], None]]:
    """Check ``out`` before the work is done, and give the function that writes its result."""
    earlier, names = _earlier_cohorts(out), [cohort.name for cohort in cohorts]
    for path in (out / _gene_file(name) for name in names if name not in earlier):
        if path.exists():
            raise FileExistsError(f"{path} is in the way, and is not from an earlier run. Choose another --out.")
    tables = [f"{table}.csv" for table in _TABLES]
    layout = Layout("preparation", _NOTES, tables, [*tables, *map(_gene_file, sorted({*earlier, *names})), _NOTES])
    check_folder(out, [config, *(path for cohort in cohorts for path in cohort.inputs)], overwrite, layout)

    def write(prepared: Prepared) -> None:
        with replacing(out, layout) as scratch:
            _write_files(prepared, scratch)

    with create_folder(out):
        yield write


def _earlier_cohorts(out: Path) -> list[str]:
    lines = (out / _NOTES).read_text("utf-8").splitlines() if is_marked(out / _NOTES) else []
    names = next((line.removeprefix(_COHORTS).split() for line in lines if line.startswith(_COHORTS)), [])
    return list(filter(is_cohort_name, names))


def _write_files(prepared: Prepared, folder: Path) -> None:
    for table in _TABLES:
        write_csv(getattr(prepared, table), folder / f"{table}.csv")
    (folder / "genes").mkdir(exist_ok=True)
    for name, values in prepared.genes.items():
        write_matrix(values.T.astype(float).round(_DECIMALS).rename_axis("gene"), folder / _gene_file(name))
    lines = [MARKER, _COHORTS + " ".join(prepared.genes), *prepared.notes]
    (folder / _NOTES).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

"""The command line. Heavy libraries are imported inside the commands, so that --help is quick."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from typer import Argument, Option

if TYPE_CHECKING:
    from structsparse.study import StudyResult

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier study in the output folder.")]
_HEADINGS = {
    "auc": "AUC",
    "balanced_accuracy": "bal. acc.",
    "sensitivity": "sens.",
    "specificity": "spec.",
    "r_beta": "r_beta",
}


class _Cohort(StrEnum):
    brain = "brain"


def _column(description: str) -> Any:
    return Option(metavar="COL", help=description)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"structsparse {version('structsparse')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Certified structured-sparse models and leak-free multi-site validation for brain images."""


@app.command()
def study(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the tables and maps.")],
    samples: Annotated[Path | None, Argument(help="CSV or TSV table with a row per image.")] = None,
    images: Annotated[str | None, _column("NIfTI or Analyze files, relative to the table. Required.")] = None,
    target: Annotated[str | None, _column("What to predict. Required.")] = None,
    positive: Annotated[str | None, Option(metavar="VALUE", help="The target's value for cases.")] = None,
    negative: Annotated[str | None, Option(metavar="VALUE", help="The target's value for controls.")] = None,
    mask: Annotated[Path | None, Option(metavar="FILE", help="Voxels to use. Computed if not given.")] = None,
    mask_threshold: Annotated[float | None, Option(help="Keep the mask's voxels above this value.")] = None,
    id: Annotated[str | None, _column("Sample ids. Default: the first column.")] = None,
    site: Annotated[str | None, _column("Sites, each held out in turn. Default: five stratified folds.")] = None,
    subject: Annotated[str | None, _column("Subjects, whose rows are never split.")] = None,
    covariates: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to regress out of the images.")] = None,
    models: Annotated[list[str] | None, Option(metavar="A,B", help="Default: svm,enet,graphnet,enettv.")] = None,
    grid: Annotated[str | None, Option(metavar="NAME", help="Penalties to try: default or paper.")] = None,
    tune: Annotated[str | None, Option(metavar="NAME", help="auc (default), balanced_accuracy or accuracy.")] = None,
    seed: Annotated[int | None, Option(help="Seed of the folds. Default: 0.")] = None,
    threads: Annotated[int | None, Option(help="Default: every core.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A study.toml, which options override.")] = None,
    overwrite: _Overwrite = False,
) -> None:
    """Score models on images by nested cross-validation, and save their weight maps."""
    from structsparse.study import run_study

    options = dict(context.params)
    for name in ("covariates", "models"):
        options[name] = ",".join(options[name]) if options[name] else None
    _run(partial(run_study, **options), out)


@app.command()
def demo(
    cohort: Annotated[_Cohort, Argument(help="What to simulate.")] = _Cohort.brain,
    full: Annotated[bool, Option("--full", help="606 subjects at 2 mm, instead of 301 at 4 mm.")] = False,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the images and the study.")] = Path("demo"),
    overwrite: _Overwrite = False,
) -> None:
    """Run a study on a simulated four-site cohort. Nothing is downloaded."""
    typer.echo("This cohort is simulated: its scores and maps say nothing about any disease.")
    from structsparse.study.demo import run_demo

    _run(partial(run_demo, out.expanduser(), full=full, overwrite=overwrite), out)


def _run(job: Callable[..., "StudyResult"], out: Path) -> None:
    try:
        result = _with_progress_bars(job)
    except (ValueError, OSError, MemoryError) as error:
        cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) and error.filename else error
        _say(f"Error: {cause}", err=True)
        raise typer.Exit(1) from None
    _show_summary(result)
    for note in result.notes:
        _say(note)
    _say(f"Tables and weight maps are in {out}")


def _with_progress_bars(job: Callable[..., "StudyResult"]) -> "StudyResult":
    from rich.progress import Progress, ProgressColumn, TaskID, TimeElapsedColumn

    # Steps are few and may take minutes, so the time left is estimated from all of them.
    columns: list[str | ProgressColumn] = [*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "spent"]
    with Progress(*columns, console=Console(stderr=True), speed_estimate_period=float("inf")) as bars:
        tasks: dict[str, TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done)

        return job(progress=show)


def _show_summary(result: "StudyResult") -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    numeric = [Column(heading, justify="right") for heading in [*_HEADINGS.values(), "voxels kept"]]
    table = Table("model", *numeric, box=SIMPLE_HEAD)
    for row in result.summary.to_dict("records"):
        scores = [f"{row[name]:.3f}".replace("nan", "-") for name in _HEADINGS]
        table.add_row(row["model"], *scores, f"{row['n_selected']:,}")
    Console().print(table)


def _say(message: str, err: bool = False) -> None:
    """Print text that may quote the user's: not as markup, and with no control character left to act."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message), err=err)

"""A study from start to finish: its settings, its fits, its files and its report."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from structsparse.engine import Progress
from structsparse.report.files import REPORT_FILES
from structsparse.study.conduct import conduct_study
from structsparse.study.config import resolve_settings, to_toml
from structsparse.study.design import load_design
from structsparse.study.forecast import describe_design
from structsparse.study.notes import Note
from structsparse.study.output import STUDY, check_folder, create_folder, is_marked, replacing, write_study
from structsparse.study.progress import start_stage
from structsparse.study.results import StudyResult
from structsparse.study.settings import Settings

_Path = str | PathLike[str]

# A folder in a study's own, until the study is whole. It holds the finished units of work and, once the study has
# begun to move its files into place, its settings.
_UNFINISHED, _MOVING = ".unfinished", "moving.toml"
_ALL = replace(STUDY, files=[*STUDY.files, *REPORT_FILES])
_REPORT = replace(STUDY, files=REPORT_FILES)


def run_study(
    samples: _Path | None = None,
    *,
    out: _Path | None = None,
    config: _Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> StudyResult:
    """Score models by nested cross-validation, then tune and fit each on all rows.

    Parameters
    ----------
    samples : path, default=None
        A table with a row per sample. It may come from ``config`` instead.
    out : path, default=None
        The folder for the tables, maps, models and report, in which an interrupted study resumes. None writes nothing.
    config : path, default=None
        A study.toml. Keywords that are not None override it.
    overwrite : bool, default=False
        Whether to replace an earlier study in ``out``.
    scheduler : str, default=None
        The address of a Dask scheduler, whose workers then do the fits.
    progress : callable, default=None
        Called with the name of a stage, its steps done and its steps in all.
    **settings
        The fields of :class:`Settings`. ``target`` is required, with ``images`` or ``features``.

    Raises
    ------
    ValueError, OSError
        For bad input, before any fit.
    """
    resolved = _resolve(samples, config, settings)
    if out is None:
        return conduct_study(load_design(resolved, progress), None, scheduler, progress)
    out = Path(out).expanduser()
    _check_out(out, resolved, config, overwrite)
    with create_folder(out):
        result = conduct_study(load_design(resolved, progress), out / _UNFINISHED, scheduler, progress)
        _check_out(out, resolved, config, overwrite)  # another study may have finished there meanwhile
        with replacing(out, _ALL) as scratch:
            write_study(result, scratch)
            (out / _UNFINISHED).mkdir(exist_ok=True)
            (out / _UNFINISHED / _MOVING).write_bytes(to_toml(resolved).encode())
        if resolved.report:
            _report(result, out, progress)
        shutil.rmtree(out / _UNFINISHED)
    return result


def plan_study(
    samples: _Path | None = None,
    *,
    out: _Path | None = None,
    config: _Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> list[str]:
    """Check all that `run_study` would, fit and write nothing, and describe the design, its fits and its memory."""
    resolved = _resolve(samples, config, settings)
    if out is not None:
        _check_out(Path(out).expanduser(), resolved, config, overwrite)
    return describe_design(load_design(resolved, progress))


def _report(result: StudyResult, out: Path, progress: Progress | None) -> None:
    on_written = start_stage(progress, "Writing the report", 1)
    from structsparse.report.page import write_report  # matplotlib is slow to import

    with replacing(out, _REPORT) as scratch:
        failures = write_report(result, scratch)
    result.notes.extend(Note("report", text, warning=True) for text in failures)
    on_written()


def _resolve(samples: _Path | None, config: _Path | None, settings: Mapping[str, Any]) -> Settings:
    return resolve_settings(None if config is None else Path(config).expanduser(), {"samples": samples, **settings})


def _check_out(out: Path, settings: Settings, config: _Path | None, overwrite: bool) -> None:
    moving = out / _UNFINISHED / _MOVING
    if moving.is_file() and moving.read_bytes() == to_toml(settings).encode():
        return  # what is there is this study's own, cut short
    named = [settings.samples, *settings.features, *settings.mesh, *settings.mask, *settings.atlas]
    if config and not is_marked(Path(config).expanduser()):
        named.append(Path(config).expanduser())
    check_folder(out, map(Path, named), overwrite, _ALL)

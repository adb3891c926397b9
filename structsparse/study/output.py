"""A study's folder. Only an earlier study's files are replaced, only when asked, and never if they are inputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from structsparse.io import save_map, save_mask, write_csv
from structsparse.study.grids import PENALTY_NAMES
from structsparse.study.results import StudyResult
from structsparse.study.settings import to_toml

MARKER = "# Written by structsparse, and replaced by --overwrite."

_TABLES = ("summary", "folds", "predictions")
_FILES = [
    "study.toml",
    "notes.txt",
    "mask.nii.gz",
    *(f"{table}.csv" for table in _TABLES),
    *(f"weights/{model}.nii.gz" for model in PENALTY_NAMES),
]


def is_marked(path: Path) -> bool:
    """Whether a file starts with the line that tells ours from the user's."""
    return path.is_file() and path.read_bytes().startswith(MARKER.encode())


def check_folder(out: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise unless a study may write its files in ``out``."""
    for folder in (out, out / "weights"):
        if folder.exists() and not folder.is_dir():
            raise FileExistsError(f"{folder} is a file, where the study needs a folder. Choose another --out.")
    taken = [out / name for name in _FILES if (out / name).exists()]
    for source in inputs:
        if source.exists() and any(map(source.samefile, taken)):
            raise FileExistsError(f"The study would write over its own input {source}. Choose another --out.")
    # A study.toml alone may be a copy, kept as a config among the user's own files.
    if taken and not (is_marked(out / "study.toml") and all(out / f"{table}.csv" in taken for table in _TABLES)):
        raise FileExistsError(f"{taken[0]} is in the way, and is not part of an earlier study. Choose another --out.")
    if taken and not overwrite:
        raise FileExistsError(f"{taken[0]} exists. Choose another --out, or give --overwrite to replace that study.")


@contextmanager
def create_folder(out: Path) -> Iterator[None]:
    """Find out before the fits if ``out`` cannot be written to. New folders that stay empty are removed again."""
    new = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=out).cleanup()
        yield
    finally:
        for folder in new:
            with suppress(OSError):
                folder.rmdir()


def write_study(result: StudyResult, out: Path) -> None:
    """Replace the study in ``out`` once every new file is complete, so that a full disk loses nothing."""
    out.mkdir(parents=True, exist_ok=True)  # a study that failed meanwhile may have removed it
    with TemporaryDirectory(dir=out, prefix=".writing-") as scratch:
        _write_files(result, Path(scratch))
        (out / "weights").mkdir(exist_ok=True)
        for name in _FILES:
            if (new := Path(scratch, name)).exists():
                new.replace(out / name)
            else:  # an earlier study's map would pass for one of this study's
                (out / name).unlink(missing_ok=True)


def _write_files(result: StudyResult, folder: Path) -> None:
    for table in _TABLES:
        write_csv(getattr(result, table), folder / f"{table}.csv")
    (folder / "weights").mkdir()
    for model, weights in result.weights.items():
        save_map(folder / "weights" / f"{model}.nii.gz", weights, result.mask)
    save_mask(folder / "mask.nii.gz", result.mask)
    (folder / "study.toml").write_text(f"{MARKER}\n{to_toml(result.settings)}", encoding="utf-8")
    (folder / "notes.txt").write_text("".join(f"{note}\n" for note in result.notes), encoding="utf-8")

"""Studies of simulated cohorts, through the same files and code as real ones."""

from concurrent.futures import ThreadPoolExecutor
from filecmp import cmpfiles
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from structsparse.datasets import make_brain_cohort, make_gene_cohorts
from structsparse.io import Volume, save_map, save_mask, write_csv, write_matrix
from structsparse.run import run_study
from structsparse.study import StudyResult
from structsparse.study.config import resolve_settings
from structsparse.study.output import MARKER, Layout, check_folder, create_folder, replacing
from structsparse.study.progress import Progress, start_stage

# What --full runs. A test holds the study.toml files of examples/ to these.
PAPERS: dict[str, dict[str, Any]] = {
    "brain": {
        "models": ["svm", "enet", "graphnet", "enettv"],
        "grid": "paper",
        "tune": "balanced_accuracy",
        "learning_curve": True,
    },
    "genes": {
        "harmonize": "zscore",
        "models": ["mtl_net", "mtl_snet", "mtl_l21", "mtl_en", "mtl_trace", "lasso", "svm", "rf"],
        "grid": "paper",
        "tune": "accuracy",
        "retunings": 10,
        "subsets": True,
        "bootstraps": 100,
        "analysis_models": ["mtl_net", "svm"],
    },
}
_SMALL: dict[str, dict[str, Any]] = {
    "brain": {"covariates": ["age"]},
    "genes": {"subsets": True, "bootstraps": 10, "analysis_models": ["mtl_net", "svm"]},
}
# For the fits that run at once. That is two units of the full brain demo, which with its data stays under 3 GB.
_FITS_GB = 2.2
_IDS = [f"sim-{number:03d}" for number in range(1, 1000)]
_IMAGES = [f"images/{name}.nii.gz" for name in _IDS]
_SIMULATED = Layout(
    "demo",
    "README.txt",
    [],
    ["README.txt", "samples.csv", "genes.csv", "truth.csv", "mask.nii.gz", "truth.nii.gz", *_IMAGES],
)


def run_demo(
    kind: str,
    out: Path,
    *,
    full: bool = False,
    models: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> StudyResult:
    """Write a simulated "brain" or "genes" cohort to ``out/simulated``, and its study to ``out``."""
    data = out / "simulated"
    settings = _settings(kind, data, full, models)
    check_folder(out, [], overwrite)
    check_folder(data, [], True, _SIMULATED)
    with create_folder(data), replacing(data, _SIMULATED) as scratch:
        (scratch / "README.txt").write_text(f"{MARKER}\nThis cohort is simulated.\n", encoding="utf-8")
        (_write_brains if kind == "brain" else _write_genes)(scratch, full, progress)
        # An interrupted demo left these very files, so nothing is lost and the same command resumes it.
        present = [name for name in _SIMULATED.files if (data / name).exists()]
        check_folder(data, [], overwrite or cmpfiles(data, scratch, present, shallow=False)[0] == present, _SIMULATED)
    return run_study(out=out, overwrite=overwrite, progress=progress, **settings)


def _settings(kind: str, data: Path, full: bool, models: str | None) -> dict[str, Any]:
    """Checked before anything is written."""
    columns = {"target": "diagnosis", "positive": "patient", "site": "site"}
    files = {"images": "image", "mask": data / "mask.nii.gz"} if kind == "brain" else {"features": data / "genes.csv"}
    settings: dict[str, Any] = {
        "samples": data / "samples.csv",
        "simulated": True,
        "memory": _FITS_GB,
        **columns,
        **files,
    }
    settings |= (PAPERS if full else _SMALL)[kind]
    if models is not None:
        analysed = settings.pop("analysis_models", [])
        settings["models"] = chosen = resolve_settings(None, settings | {"models": models}).models
        if kept := [name for name in analysed if name in chosen]:
            settings["analysis_models"] = kept
        elif analysed:
            del settings["subsets"], settings["bootstraps"]
    return settings


def _write_brains(folder: Path, full: bool, progress: Progress | None) -> None:
    on_simulated = start_stage(progress, "Simulating a cohort", 1)
    cohort = make_brain_cohort(full=full)
    on_simulated()
    mask = Volume(cohort.mask, cohort.affine, folder / "mask.nii.gz")
    save_mask(mask.source, mask)
    save_map(folder / "truth.nii.gz", cohort.truth.astype(np.uint8), mask)
    (folder / "images").mkdir()
    images = _IMAGES[: len(cohort.y)]
    on_image = start_stage(progress, "Writing images", len(images))
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for _ in pool.map(lambda image, row: save_map(folder / image, row, mask), images, cohort.X):
            on_image()
    _write_samples(folder, cohort.y, cohort.site, image=images, age=cohort.age.round(1))


def _write_genes(folder: Path, full: bool, progress: Progress | None) -> None:
    on_written = start_stage(progress, "Simulating cohorts", 1)
    cohorts = make_gene_cohorts(full=full)
    genes = [f"gene{number:05d}" for number in range(1, len(cohorts.truth) + 1)]
    values = pd.DataFrame(cohorts.X.T.round(4), pd.Index(genes, name="gene"), _IDS[: len(cohorts.y)])
    write_matrix(values, folder / "genes.csv")
    write_csv(pd.DataFrame({"gene": genes, "differs": cohorts.truth}), folder / "truth.csv")
    _write_samples(folder, cohorts.y, cohorts.cohort)
    on_written()


def _write_samples(folder: Path, y: NDArray[np.intp], site: NDArray[np.intp], **more: Any) -> None:
    columns = {
        "id": _IDS[: len(y)],
        "diagnosis": np.where(y, "patient", "control"),
        "site": [f"site{number + 1}" for number in site],
    }
    write_csv(pd.DataFrame(columns | more), folder / "samples.csv")

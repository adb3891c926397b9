"""A cohort of each size, and the files that a user would have of it. Each file is written when first asked for."""

import struct
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import structsparse as ss
from bench import cohorts
from bench.context import Context
from bench.measure import Array
from structsparse.study import StudyResult
from structsparse.study.config import resolve_settings
from structsparse.study.design import load_design

SIZES = ("tiny", "real", "paper", "usual", "10 n", "10 p")
KINDS = ("images", "genes", "mesh", "tall")
_PROBES_PER_GENE = 11


@dataclass
class Cohort:
    """Voxels of a mask, or without one, a table. Its folder is its own."""

    folder: Path
    X: Array
    y: Array
    site: Array
    mask: ss.io.Volume | None = None
    subject: Array | None = None
    mesh: ss.Mesh | None = None
    options: dict[str, Any] = field(default_factory=dict)  # of its study
    _result: StudyResult | None = None

    @cached_property
    def Z(self) -> Array:
        return cohorts.standardised(self.X)

    @cached_property
    def grid(self) -> ss.Grid:
        return ss.Grid(self.mask.values)

    @cached_property
    def ids(self) -> list[str]:
        return [f"GSM{row}" for row in range(len(self.y))]

    @cached_property
    def ages(self) -> pd.DataFrame:
        return pd.DataFrame({"age": np.random.default_rng(0).uniform(18, 70, len(self.y))})

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Features x samples."""
        names = pd.Index([f"G{column}" for column in range(self.X.shape[1])], name="gene")
        return pd.DataFrame(self.X.T.astype(np.float64).round(4), names, self.ids)

    @cached_property
    def by_columns(self) -> Path:
        self.frame.to_csv(path := self.folder / "columns.csv")
        return path

    @cached_property
    def by_rows(self) -> Path:
        self.frame.T.to_csv(path := self.folder / "rows.csv", index_label="sample")
        return path

    @cached_property
    def parquet(self) -> Path:
        self.frame.to_parquet(path := self.folder / "columns.parquet")
        return path

    @cached_property
    def images(self) -> list[Path]:
        ss.io.save_mask(self.folder / "mask.nii.gz", self.mask)
        paths = [self.folder / f"{name}.nii.gz" for name in self.ids]
        for path, row in zip(paths, self.X, strict=True):
            ss.io.save_map(path, row, self.mask)
        return paths

    @cached_property
    def samples(self) -> Path:
        columns = {"id": self.ids, "label": np.where(self.y, "case", "control"), "site": self.site}
        table = pd.DataFrame(columns | {"subject": self.subject, "image": [f"{name}.nii.gz" for name in self.ids]})
        table.to_csv(path := self.folder / "samples.csv", index=False)
        return path

    @cached_property
    def sources(self) -> dict[str, Any]:
        """Where a study or a prediction finds the features."""
        return {"images": "image"} if self.mask and self.images else {"features": [self.by_columns]}

    @cached_property
    def settings(self) -> dict[str, Any]:
        settings = {"target": "label", "positive": "case", "out": self.folder / "study", **self.sources}
        settings |= {"site": "site"} if self.subject is None else {"subject": "subject"}
        return settings | ({"mask": [self.folder / "mask.nii.gz"]} if self.mask else {}) | self.options

    def study(self) -> StudyResult:
        self._result = ss.run_study(self.samples, **self.settings, report=False, overwrite=True)
        return self._result

    @property
    def result(self) -> StudyResult:
        return self._result or self.study()

    @property
    def model_file(self) -> Path:
        return self.settings["out"] / "models" / f"{self.result.settings.models[-1]}.npz"

    @cached_property
    def series(self) -> Path:
        """A cohorts.toml of one series matrix, with two probes a gene."""
        probes = pd.DataFrame({"ID": self.frame.index, "Gene Symbol": np.arange(len(self.frame)) // 2})
        probes["Gene Symbol"] = "S" + probes["Gene Symbol"].astype(str)
        probes.to_csv(self.folder / "platform.csv", index=False)
        lines = [
            "!Series_title\tSimulated",
            "\t".join(["!Sample_geo_accession", *self.ids]),
            "\t".join(["!Sample_characteristics_ch1", *(f"label: {label}" for label in self.y)]),
            "!series_matrix_table_begin",
            self.frame.to_csv(sep="\t", index_label="ID_REF") + "!series_matrix_table_end\n",
        ]
        (self.folder / "series.txt").write_text("\n".join(lines))
        return self._cohorts_file("series", 'series = "series.txt"\nplatform = "platform.csv"\nscale = "log"')

    @cached_property
    def arrays(self) -> Path:
        """A cohorts.toml of binary CEL files, for a tenth of the samples."""
        rng, ids, n_genes = np.random.default_rng(0), self.ids[::10], self.X.shape[1]
        cells = np.zeros(n_genes * _PROBES_PER_GENE, "<f4,<f4,<i2")
        texts = [f"Cols={_PROBES_PER_GENE}\nRows={n_genes}\nDatHeader= \x14 Chip.1sq \x14\n", "Percentile", ""]
        head = struct.pack("<5i", 64, 4, n_genes, _PROBES_PER_GENE, len(cells))
        head += b"".join(struct.pack("<i", len(text)) + text.encode() for text in texts) + bytes(16)
        (self.folder / "cel").mkdir()
        signal = rng.exponential(300, len(cells))
        for name in ids:
            cells["f0"] = np.round(rng.normal(100, 12, len(cells)) + signal * rng.lognormal(0, 0.3, len(cells)))
            (self.folder / "cel" / f"{name}.CEL").write_bytes(head + cells.tobytes())
        probes = {"probeset": self.frame.index.repeat(_PROBES_PER_GENE), "pm_index": rng.permutation(len(cells))}
        pd.DataFrame(probes).to_csv(self.folder / "probes.csv", index=False)
        pd.DataFrame({"id": ids, "label": self.y[::10]}).to_csv(self.folder / "arrays.csv", index=False)
        keys = 'cel = "cel"\nprobe_map = "probes.csv"\nfirst_index = 0\nsamples = "arrays.csv"\nprobes_are_genes = true'
        return self._cohorts_file("arrays", keys)

    def _cohorts_file(self, name: str, keys: str) -> Path:
        (path := self.folder / f"{name}.toml").write_text(f'[cohorts.{name}]\nlabel = "label"\n{keys}\n')
        return path


def make_cohort(context: Context, kind: str, size: str, folder: Path) -> Cohort:
    """``kind`` is one of `KINDS`."""
    if kind == "tall":
        return _tall(context, size, folder)
    if size == "real":
        return _real(context, kind, folder)
    if size == "paper" and kind == "genes":
        genes = ss.datasets.make_gene_cohorts(context.seed, full=not context.quick)
        return Cohort(folder, genes.X.astype(np.float32), genes.y, genes.cohort)
    if size == "paper":
        brain = cohorts.brain(context.seed, context.quick)
        mask = ss.io.Volume(brain.mask, brain.affine, folder)
        return Cohort(folder, brain.X, brain.y, brain.site, mask, options={"models": ["svm"], "folds": 2})
    n, side = (40, 6) if size == "tiny" or context.quick else (100, 16)
    n, length = _grown(size, n, side)
    X, y = cohorts.box(context.seed, n, (length, side, side))
    mask = ss.io.Volume(np.ones((length, side, side), bool), np.diag([2.0, 2, 2, 1]), folder)
    mesh = _strip(length * side, side) if kind == "mesh" else None
    return Cohort(folder, X, y, np.arange(n) * 4 // n, mask if kind == "images" else None, mesh=mesh)


def _grown(size: str, n: int, p: int) -> tuple[int, int]:
    return n * (10 if size == "10 n" else 1), p * (10 if size == "10 p" else 1)


def _tall(context: Context, size: str, folder: Path) -> Cohort:
    if size == "real":
        table = pd.read_csv(context.public("school") / "school.csv")
        X = table.filter(regex="^x").to_numpy(np.float32)
        y = (table["score"] > table["score"].median()).to_numpy(int)
        return Cohort(folder, X[:, X.std(axis=0) > 0], y, table["task"].to_numpy() % 4)
    n, p = (100, 5) if size == "tiny" or context.quick else _grown(size, 2000, 30)
    rng = np.random.default_rng(context.seed)
    X = rng.standard_normal((n, p), np.float32)
    return Cohort(folder, X, (X[:, :5].mean(axis=1) > rng.standard_normal(n)).astype(int), np.arange(n) % 4)


def _strip(length: int, width: int) -> ss.Mesh:
    corners = np.arange(length * width).reshape(length, width)[:-1, :-1].reshape(-1, 1)
    triangles = np.vstack([np.add(corners, [0, 1, width]), np.add(corners, [1, width, width + 1])])
    return ss.Mesh(np.argwhere(np.ones((length, width, 1))), triangles)


def _real(context: Context, kind: str, folder: Path) -> Cohort:
    if kind == "images":
        data = context.public("woo2014_pain_rejection")
        given = {"samples": data / "labels.tsv", "images": "image", "mask": [data / "mask.nii.gz"]}
        given |= {"target": "condition", "positive": "heat", "negative": "warmth", "subject": "subject"}
    elif kind == "genes":
        data = context.public("prostate_4study_expression")
        tables = [data / f"{name}.csv" for name in ("yu", "lapointe", "tomlins", "varambally")]
        given = {"samples": data / "samples.csv", "features": tables, "site": "study"}
        given |= {"target": "diagnosis", "positive": "primary", "negative": "normal"}
    else:
        data = context.public("sudmex_subcortical_mesh")
        given = {"samples": data / "subjects.csv", "target": "group", "positive": "cocaine"}
        given |= {"features": [data / "thalamus_thickness.csv.gz"], "mesh": [data / "thalamus_vertices.csv.gz"]}
    design = load_design(resolve_settings(None, given), None)
    samples, space = design.bench.samples, design.space
    cohort = Cohort(folder, design.bench.data.X, samples.y, samples.site)
    if kind == "images":
        cohort.mask, cohort.subject = space.mask, samples.subject
    cohort.mesh = space.structure if kind == "mesh" else None
    return cohort

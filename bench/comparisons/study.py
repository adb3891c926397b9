"""A study on real images.

Painful heat against warmth in the fMRI contrast maps of Woo et al. (2014, Nature Communications 5:5380), averaged to 4
mm: 118 images of 59 people, 27,950 voxels. The default study of four models is timed from reading the images to its
tables, without the report. Each time is the median of five, with one and two threads in turn. These scores were seen
while the default grid was chosen, so they are not an independent test of it. The `enettv` AUC moves by about 0.02 with
the seed of the folds, which here is the study's default.
"""

from statistics import median
from typing import Any

from bench.context import Context
from bench.measure import timed
from bench.report import Report, Target, duration
from structsparse.run import run_study

MEASURES = {"auc": "AUC", "balanced_accuracy": "balanced accuracy", "r_beta": "`r_beta`"}


def woo_settings(context: Context) -> dict[str, Any]:
    folder = context.public("woo2014_pain_rejection")
    files = {"samples": folder / "labels.tsv", "images": "image", "mask": [folder / "mask.nii.gz"]}
    labels = {"target": "condition", "positive": "heat", "negative": "warmth", "subject": "subject"}
    return files | labels | ({"voxel_size": 12, "folds": 2} if context.quick else {})


def run(context: Context) -> Report:
    settings = woo_settings(context) | {"models": ["svm", "enet", "graphnet", "enettv"]}
    runs = [timed(run_study, **settings, threads=threads) for threads in (2, 1) * (1 if context.quick else 5)]
    result, (two, one) = runs[0][0], (median(seconds for _, seconds in runs[first::2]) for first in (0, 1))
    rows = [
        {"model": f"`{row['model']}`"}
        | {label: f"{row[name]:.3f}" for name, label in MEASURES.items()}
        | {"voxels kept": f"{(result.weights[row['model']] != 0).sum():,}"}
        for _, row in result.summary.iterrows()
    ]
    work = f"two threads ({duration(two)}) against one ({duration(one)})"
    return Report(rows, [Target(work, one / two, "times as fast", at_least=1.8)])

"""The clusters of each final map, for regions.csv and for the page."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from structsparse.plotting import region_table
from structsparse.report.blocks import Block, Columns, Prose, Sheet, cell, tabulate
from structsparse.report.files import REGIONS_FILE
from structsparse.report.findings import Findings
from structsparse.report.maps import resamples
from structsparse.spaces import SurfaceSpace, VolumeSpace
from structsparse.study import StudyResult
from structsparse.study.zoo import MODELS

_SHOWN = 12


def _find_regions(result: StudyResult) -> pd.DataFrame | None:
    """Every model's regions, or None where features have no place."""
    space, groups = result.space, result.groups
    if not isinstance(space, VolumeSpace | SurfaceSpace):
        return None
    labels = None if groups is None else np.array([*groups.names, ""], object)[groups.codes]
    tables = {}
    for model, weights in result.weights.items():
        table = region_table(
            weights, space.structure, space.coordinates, selection=result.selection[model], labels=labels
        )
        if isinstance(space, VolumeSpace):
            table.insert(3, "volume_mm3", (table["size"] * abs(np.linalg.det(space.mask.affine))).round(3))
            del table["peak_feature"]
        else:  # inflated hemispheres overlap, so a place alone does not say which one
            table["peak_feature"] = space.feature_names[table["peak_feature"]]
        tables[model] = table if MODELS[model].linear else table.assign(sign=None)
    return pd.concat(tables, names=["model", None]).reset_index("model").reset_index(drop=True)


def regions(study: Findings) -> Iterator[Block]:
    if (found := _find_regions(study.result)) is None:
        return
    yield Sheet(REGIONS_FILE, found)
    if found.empty:
        return
    unit = study.result.space.unit
    naming = "Give --atlas to name them." if study.result.groups is None else "Names come from the atlas."
    naming += f" All are listed in {REGIONS_FILE}."
    yield Prose([f"A region is a set of neighbouring {unit} whose weights have one sign. {naming}"])
    columns: Columns = {
        "region": ("Region", "d"),
        "sign": ("Sign", ""),
        "size": (unit.capitalize(), ","),
        "volume_mm3": ("mm³", ",.0f"),
        "peak": ("Peak x, y, z (mm)", str),
        "peak_feature": ("Peak vertex", ""),
        "weight_share": ("Weight share", ".1%"),
        "selection_frequency": ("Selected", ".0%"),
        "peak_name": ("At the peak", ""),
        "names": ("Covers", ""),
    }
    models = [model for model in study.ranked if (found["model"] == model).any()]
    models.sort(key=lambda model: not MODELS[model].sparse)  # a dense model's regions are only the tips of its map
    for model in models:
        own = found[found["model"] == model]
        top = own.head(_SHOWN)
        top = top.assign(peak=[", ".join(cell(mm, "z.0f") for mm in peak) for peak in top[[*"xyz"]].to_numpy()])
        note = f"Selected: the mean share of the {resamples(study, model)} that give these {unit} a weight."
        if not MODELS[model].sparse:
            top, note = top.drop(columns="selection_frequency"), ""
        if threshold := own["threshold"].iloc[0]:
            share = threshold / np.abs(study.result.weights[model]).max()
            note += f" The map is broad, so regions leave out weights under {share:.0%} of its peak."
        count = f"the heaviest {_SHOWN} of {len(own):,} regions"
        title = f"{study.labels[model]}: {count if len(own) > _SHOWN else 'every region'}"
        yield tabulate(
            title,
            top.replace("", None).reindex(columns=list(columns)),
            columns,
            note=note.strip(),
            folded=model != models[0],
        )

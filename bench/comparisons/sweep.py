"""Every feature, by size.

A peer or a floor is in brackets. Each time is the fastest of at least five runs, or of as many as start within a
second. Studies, `prepare`, `predict_samples` and the commands use every core, and the rest use one. The commands
include Python's start, and a report does not include its imports. Fits are cold, on standardised float32 data, at a
fifth of the penalty that empties the model. Data are first written in one form: gzipped NIfTI, or tables with four
decimals.

| size | images | genes | mesh | tall |
| --- | --- | --- | --- | --- |
| tiny | 40 x 216 | the same | the same | 100 x 5 |
| real | Woo et al., 118 x 27,950 | four prostate studies, 256 x 1,358 | thalami, 138 x 7,768 | pupils, 15,362 x 27 |
| paper | the brain cohort | the gene cohorts | | |
| usual | 100 x 4,096 | the same | the same | 2,000 x 30 |

"10 n" has ten times the usual rows, and "10 p" ten times the usual features. All but the real data are simulated, with
four sites. The brain cohort's report and model are those of an `svm` alone; [papers.md](papers.md) times its study.
"""

import re
import sys
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from bench.context import Context
from bench.measure import timed
from bench.report import Report, Target, duration
from bench.sweep.features import FEATURES, Call, Feature
from bench.sweep.inputs import KINDS, SIZES, make_cohort

Times = dict[str, dict[str, list[float]]]  # by feature and size: our seconds, and then the peer's

# A shared machine's speed changes by the minute, so the times that make a ratio are taken one after the other.
_TIMED_TOGETHER = (["tiny"], ["real"], ["paper"], ["10 n", "usual", "10 p"])


def run(context: Context) -> Report:
    times: Times = {feature.name: {} for feature in FEATURES}
    for sizes, kind in product(_TIMED_TOGETHER, KINDS):
        cells = [(each, size) for each in FEATURES for size in sizes if _is_wanted(context, each, kind, size)]
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            cohorts = {
                size: make_cohort(context, kind, size, Path(mkdtemp(dir=folder))) for size in {s for _, s in cells}
            }
            for each, size in cells:
                jobs = [each.job, each.peer[1]] if each.peer else [each.job]
                times[each.name][size] = own = [_fastest(job(cohorts[size])) for job in jobs]
                print(f"{each.name}, {size}: {_cell(own)}", file=sys.stderr)
    rows = [
        {"work": each.name + (f" ({each.peer[0]})" if each.peer else "")}
        | {size: _cell(own[size]) if size in own else "" for size in SIZES}
        for each in FEATURES
        if (own := times[each.name])
    ]
    return Report(rows, [*_growth(times, "10 p", 15), *_growth(times, "10 n", 30)])


def _is_wanted(context: Context, feature: Feature, kind: str, size: str) -> bool:
    sizes = ("tiny",) if context.quick and not context.only else SIZES
    offered = feature.kind == kind and size in sizes and size in feature.sizes
    return offered and bool(re.search(context.only, f"{feature.name}, {size}"))


def _fastest(call: Call) -> float:
    times = [timed(call)[1]]
    while sum(times) < (1 if len(times) < 5 else 0.1):
        times.append(timed(call)[1])
    return min(times)


def _cell(seconds: list[float]) -> str:
    ours, *theirs = map(duration, seconds)
    return f"{ours} ({theirs[0]})" if theirs else ours


def _growth(times: Times, size: str, goal: float) -> list[Target]:
    """Every feature that misses the goal, or else the one that comes nearest."""
    ratios = {name: own[size][0] / own["usual"][0] for name, own in times.items() if {size, "usual"} <= set(own)}
    worst = sorted(ratios, key=ratios.get, reverse=True)
    shown = [name for name in worst if ratios[name] > goal] or worst[:1]
    return [Target(f"{size}: {name}", ratios[name], "times the time", at_most=goal) for name in shown]

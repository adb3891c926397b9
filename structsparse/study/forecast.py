"""What a study would do, for --dry-run."""

from collections.abc import Iterable, Sequence

from structsparse.engine import Unit, plan
from structsparse.study.design import Design
from structsparse.study.fitting import Workbench
from structsparse.study.folds import Fold
from structsparse.study.nested import nest
from structsparse.study.weighting import n_trained

_LIBRARY_BYTES = 300e6  # Python with NumPy, pandas, scikit-learn and nibabel


def describe_design(design: Design) -> list[str]:
    bench, settings, counts = design.bench, design.bench.settings, count_fits(design)
    grids = ", ".join(f"{name} ({bench.grid_size(name)})" for name in settings.models)
    return [
        *map(str, design.notes),
        f"Models, with the points of their grids: {grids}. Tuning is by {settings.tune}.",
        *(
            f"Fold {fold.name!r}: {n_trained(bench.samples, fold.train)} rows to train on, in {len(fold.inner)} inner "
            f"folds, and {len(fold.test)} held out."
            for fold in design.outer
            if fold.repeat == 1
        ),
        f"Fits: {sum(counts.values()):,} ({', '.join(f'{stage} {n:,}' for stage, n in counts.items() if n)}).",
        _describe_memory(design),
    ]


def count_fits(design: Design) -> dict[str, int]:
    """A retuning makes fewer, when it chooses penalties that were already refitted."""
    bench, settings = design.bench, design.bench.settings
    own = [*design.outer, design.final]
    done = {fold.key for fold in own}

    def nested(folds: Iterable[Fold], names: Sequence[str] = settings.analysed) -> int:
        sizes = [size for size in map(bench.grid_size, names) if size > 1]
        return sum(len(fold.inner) * sum(sizes) + len(names) for fold in folds)

    def new(runs: Iterable[Sequence[Fold]]) -> Iterable[Fold]:
        return {fold.key: fold for run in runs for fold in run if fold.key not in done}.values()

    return {
        "nested validation": sum(len(f.inner) * bench.grid_size(name) + 1 for f in own for name in settings.models),
        "disjoint sites": 2 * len(design.halves) * len(settings.models),
        "subsets": nested(new([list(design.subsets.values())])),
        "bootstraps": settings.bootstraps * len(design.subsets) * len(settings.analysed),
        "retunings": nested(new(design.retunings), settings.models),
        "learning curve": len(design.outer)
        * sum(share < 1 for share in design.learning_curve)
        * len(settings.analysed),
        "permutations": settings.permutations * nested(design.outer),
    }


def _describe_memory(design: Design) -> str:
    bench, settings = design.bench, design.bench.settings
    n_units = sum(len(fold.inner) for fold in [*design.outer, design.final])
    running = plan([Unit("", nest, memory=bench.unit_memory)] * n_units, settings.threads, settings.memory_bytes)
    total = _LIBRARY_BYTES + bench.data.X.nbytes + running.memory + _held_maps(bench, design)
    return (
        f"Memory: about {total / 1e9:.1f} GB, with {bench.data.X.nbytes / 1e9:.2f} GB of data and {running.at_once} "
        f"units of work at once, of {bench.unit_memory / 1e9:.2f} GB each."
    )


def _held_maps(bench: Workbench, design: Design) -> int:
    """Bytes. A bootstrap's map is held twice while those of one size of subset are stacked."""
    sizes, settings = list(map(len, design.subsets)), bench.settings
    bootstrapped = settings.bootstraps * len(settings.analysed) * (2 * max(map(sizes.count, sizes)) + 1)
    return bench.data.X.shape[1] * (4 * bootstrapped + 20 * (len(design.outer) + 1) * len(settings.models))

"""The models' names, and the penalties that tuning chooses among."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import TypeAlias

Penalties: TypeAlias = dict[str, float]

PENALTY_NAMES = {
    "svm": ("C",),
    "enet": ("l1", "l2"),
    "graphnet": ("l1", "l2", "graphnet"),
    "enettv": ("l1", "l2", "tv"),
}

# tv / l1 is a length: TV costs a ball of voxels more than l1 does if its radius is under 3 tv / l1, so the three values
# span single voxels to lobes. With far more voxels than rows, a ridge acts only when it is well above l1. Without one,
# l1 and TV pick a few of many correlated regions, and other ones in the next fold. GraphNet is a ridge of its own.
_RAYS: dict[str, list[Penalties]] = {
    "enet": [{"l1": 1, "l2": l2} for l2 in (1, 10, 100)],
    "graphnet": [{"l1": 1, "l2": 10, "graphnet": graphnet} for graphnet in (10, 100)],
    "enettv": [{"l1": 1, "l2": 100, "tv": tv} for tv in (0.3, 2, 10)],
}
# Steps down from the empty model, to where the training rows are separated and the map stops changing. The empty model
# itself is left out: the smaller inner folds would keep a few features at its penalty, and could choose it for them.
_FRACTIONS = [0.4**step for step in range(1, 5)]


def sparse_grid(model: str, critical_scale: Callable[[Penalties], float]) -> list[Penalties]:
    """Paths along each of the model's rays, given the multiple of a ray that empties the model."""
    scales = [critical_scale(ray) for ray in _RAYS[model]]
    return [
        {name: float(f"{weight * (scale or 1) * fraction:.3g}") for name, weight in ray.items()}
        for ray, scale in zip(_RAYS[model], scales, strict=True)
        for fraction in _FRACTIONS
    ]


def svm_grid(mean_square_norm: float) -> list[Penalties]:
    """Box constraints around 1 / mean(diag(Gram)), near which the margin turns from soft to hard."""
    return [{"C": float(f"{10.0**power / (mean_square_norm or 1):.3g}")} for power in range(-2, 3)]


def paper_grid(model: str) -> list[Penalties]:
    """The grids of de Pierrefeu et al. (2018), and for the SVM that of Cao et al. (2018)."""
    if model == "svm":
        return [{"C": 10.0**power} for power in range(-5, 6)]
    shares = [0.0] if model == "enet" else [0.01, *(tenths / 10 for tenths in range(1, 10))]
    points = [
        (a * (1 - a * s) * r, a * (1 - a * s) * (1 - r), a * s)
        for a, r, s in product([0.01, 0.1, 1], [0.1, 0.5, 0.9], shares)
    ]
    return [
        {name: round(weight, 12) for name, weight in zip(PENALTY_NAMES[model], point, strict=False)} for point in points
    ]


def strongest_first(points: Iterable[Penalties]) -> list[Penalties]:
    """Order by the penalties that select features, then by those that only shrink them."""

    def strength(point: Penalties) -> tuple[float, float, float]:
        get = point.get
        return get("l1", 0) + get("tv", 0), get("l2", 0) + get("graphnet", 0), -get("C", 0)

    return sorted(points, key=strength, reverse=True)

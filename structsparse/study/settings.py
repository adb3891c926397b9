"""What defines a study, and its form as study.toml."""

import json
import math
import os
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from structsparse.io.tables import match_key
from structsparse.study.grids import PENALTY_NAMES, Penalties

_FORMAT = 1
_PATHS = ("samples", "mask")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of ``run_study``, which are also the keys of study.toml. docs/study.md describes each."""

    samples: Path
    images: str
    target: str
    positive: str | None = None
    negative: str | None = None
    mask: Path | None = None
    mask_threshold: float | None = None
    id: str | None = None
    site: str | None = None
    subject: str | None = None
    covariates: Sequence[str] = ()
    models: Sequence[str] = tuple(PENALTY_NAMES)
    grid: str = "default"
    tune: str = "auc"
    seed: int = 0
    threads: int | None = None
    tol: float = 1e-4
    max_iter: int | None = None
    penalties: Mapping[str, Sequence[Penalties]] = field(default_factory=dict)


def resolve_settings(config: Path | None, given: Mapping[str, Any]) -> Settings:
    """Check the settings of a TOML file, overridden by those given that are not None."""
    values = _read_toml(config) if config else {}
    given = {name: value for name, value in given.items() if value is not None}
    for name, other in [("positive", "negative"), ("negative", "positive")]:
        # Naming the file's other class swaps the two.
        if name in given and other in values and match_key(str(given[name])) == match_key(str(values[other])):
            del values[other]
            if name in values:
                values[other] = values.pop(name)
    values |= given
    for name, value in values.items():
        if name not in _PARSERS:
            raise ValueError(f"There is no setting {name!r}. The settings are {', '.join(_PARSERS)}.")
        try:
            values[name] = _PARSERS[name](value)
        except ValueError as error:
            raise ValueError(f"The setting {name} cannot be {value!r}: {error}.") from None
    for setting in fields(Settings):
        if setting.default is setting.default_factory is MISSING and setting.name not in values:
            option = "the samples table" if setting.name == "samples" else f"--{setting.name}"
            raise ValueError(f"Give {option}, or a --config file that sets {setting.name}.")
    if "mask_threshold" in values and "mask" not in values:
        raise ValueError("--mask-threshold cuts a probability map, so it needs --mask.")
    return Settings(**values)


def to_toml(settings: Settings) -> str:
    """The text of a file that ``resolve_settings`` reads back as the same settings."""
    values: dict[str, Any] = {"format": _FORMAT, **vars(settings)}
    penalties = values.pop("penalties")
    lines = _assignments(values)
    for model, points in penalties.items():
        for point in points:
            lines += ["", f"[[penalties.{model}]]", *_assignments(point)]
    return "\n".join(lines) + "\n"


def _assignments(values: Mapping[str, Any]) -> list[str]:
    # JSON's strings, finite numbers and lists are also TOML.
    text = partial(json.dumps, ensure_ascii=False, default=os.fspath)
    return [f"{name} = {text(value)}" for name, value in values.items() if value is not None]


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as TOML in UTF-8: {error}.") from error
    if (version := values.pop("format", _FORMAT)) != _FORMAT:
        raise ValueError(f"{path} has format {version!r}, but this version of structsparse reads format {_FORMAT}.")
    for name in _PATHS:
        if isinstance(values.get(name), str):
            values[name] = path.parent / Path(values[name]).expanduser()
    return values


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("it must be a path")
    return Path(value).expanduser().absolute()


def _text(value: object) -> str:
    if not isinstance(value, str | Real) or not str(value).strip():
        raise ValueError("it must be text, and not blank")
    return str(value).strip()


def _choice(value: object, choices: Collection[str]) -> str:
    if (choice := _text(value).lower()) not in choices:
        raise ValueError(f"choose from {', '.join(choices)}")
    return choice


def _names(value: object, parse: Callable[[object], str] = _text) -> tuple[str, ...]:
    """A list, or text with commas between its items."""
    items = [item for item in value.split(",") if item.strip()] if isinstance(value, str) else value
    if not isinstance(items, Collection):
        raise ValueError("it must be a list of names")
    return tuple(dict.fromkeys(map(parse, items)))


def _models(value: object) -> tuple[str, ...]:
    if not (models := _names(value, partial(_choice, choices=PENALTY_NAMES))):
        raise ValueError("name at least one model")
    return models


def _whole(value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"it must be a whole number, {least} or more")
    return int(value)


def _number(value: object, above: float = -math.inf, below: float = math.inf) -> float:
    if not isinstance(value, Real) or not above < float(value) < below:
        raise ValueError(f"{value!r} is not a number between {above} and {below}")
    return float(value)


def _penalties(value: object) -> dict[str, list[Penalties]]:
    if not isinstance(value, Mapping):
        raise ValueError("it must map models to lists of penalties")
    grids = {_choice(model, PENALTY_NAMES): points for model, points in value.items()}
    for model, points in grids.items():
        names = PENALTY_NAMES[model]
        if not isinstance(points, Sequence) or not points:
            raise ValueError(f"{model} needs a list of points")
        if not all(isinstance(point, Mapping) and point and set(point) <= set(names) for point in points):
            raise ValueError(f"each point of {model} must be a table with keys among {', '.join(names)}")
        grids[model] = [{name: _number(weight) for name, weight in point.items()} for point in points]
        if not all(min(point.values()) >= 0 and max(point.values()) > 0 for point in grids[model]):
            raise ValueError(f"each point of {model} needs a positive value, and can have no negative one")
    return grids


_PARSERS: dict[str, Callable[[object], object]] = {
    **dict.fromkeys(_PATHS, _path),
    **dict.fromkeys(["images", "target", "positive", "negative", "id", "site", "subject"], _text),
    "mask_threshold": _number,
    "covariates": _names,
    "models": _models,
    "grid": partial(_choice, choices=["default", "paper"]),
    "tune": partial(_choice, choices=["auc", "balanced_accuracy", "accuracy"]),
    "seed": partial(_whole, least=0),
    "threads": partial(_whole, least=1),
    "tol": partial(_number, above=0, below=1),
    "max_iter": partial(_whole, least=1),
    "penalties": _penalties,
}

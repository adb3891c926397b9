"""What every kind of feature space does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from structsparse.io import Table, write_matrix
from structsparse.spaces.groups import Groups
from structsparse.spaces.sources import Sources, Stage
from structsparse.structures import Structure

Arrays: TypeAlias = Mapping[str, NDArray[Any]]


class Space(ABC):
    """The columns of X: where they lie, what they are called, and how they are read and written."""

    kind: ClassVar[str]
    unit: ClassVar[str]

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @property
    @abstractmethod
    def feature_names(self) -> NDArray[np.str_]: ...

    @property
    def structure(self) -> Structure | None:
        """Which features are neighbours, if any are."""
        return None

    def read(
        self,
        table: Table,
        ids: Sequence[str] | NDArray[np.str_],
        *,
        images: str | None = None,
        features: Sequence[Path] = (),
        n_threads: int = 1,
        notes: list[str] | None = None,
        stage: Stage | None = None,
    ) -> NDArray[np.float32]:
        """New samples in this space's columns. The arguments are those of :func:`load_features`."""
        return self._read(Sources.of(table, ids, images, features, n_threads, notes, stage))

    def groups(self, atlas: str | Path | Sequence[str | Path], notes: list[str] | None = None) -> Groups:
        """Each feature's region in an atlas, or its group in a table."""
        sources = [Path(each) for each in ([atlas] if isinstance(atlas, str | Path) else atlas)]
        groups, named = self._groups(sources), ", ".join(source.name for source in sources)
        if not groups.names:
            raise ValueError(f"None of the {self.unit} is in a group of {named}. Do the two belong together?")
        if notes is not None:
            outside = np.count_nonzero(groups.codes < 0)
            notes.append(f"{named} gives {len(groups.names):,} groups; {outside:,} of the {self.unit} are in none.")
        return groups

    def write_map(
        self, stem: str | Path, weights: NDArray[Any], by_task: Arrays | None = None, heading: str = "weight"
    ) -> list[Path]:
        """Write a weight per feature, and each cohort's own, to files named ``stem`` and a suffix."""
        cohorts = {str(task): np.asarray(row) for task, row in (by_task or {}).items()}
        if any(np.shape(row) != (self.n_features,) for row in (weights, *cohorts.values())):
            raise ValueError(f"A map needs one weight for each of the {self.n_features} {self.unit}.")
        return self._write_map(Path(stem), np.asarray(weights), cohorts, heading)

    def write_mask(self, folder: Path) -> list[Path]:
        """Write which voxels or vertices are features."""
        return []

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The space as JSON values and plain arrays, for :func:`space_from_arrays`."""
        meta, arrays = self._to_arrays()
        return {"kind": self.kind, **meta}, arrays

    def _write_table(self, stem: Path, weights: NDArray[Any], by_task: Arrays, heading: str) -> Path:
        names = pd.Index(self.feature_names, name="feature")
        table = pd.DataFrame(dict(enumerate([weights, *by_task.values()])), names)
        write_matrix(table.set_axis([heading, *by_task], axis=1), path := Path(f"{stem}.csv"))
        return path

    @abstractmethod
    def _read(self, sources: Sources) -> NDArray[np.float32]: ...

    @abstractmethod
    def _groups(self, sources: list[Path]) -> Groups: ...

    @abstractmethod
    def _write_map(self, stem: Path, weights: NDArray[Any], by_task: Arrays, heading: str) -> list[Path]: ...

    @abstractmethod
    def _to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, meta: Mapping[str, Any], arrays: Arrays) -> Self: ...

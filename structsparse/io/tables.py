"""Tables of samples and the like. Every cell is text until a column is asked for as numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from structsparse.io.cells import AMBIGUOUS, NUMBER, doubtful_marks
from structsparse.io.cells import is_missing as is_missing
from structsparse.io.cells import match_key as match_key
from structsparse.io.sheets import HEAD_ROWS, SEPARATOR, Sheet, read_sheets, split_cells

Column: TypeAlias = "pd.Series[str]"

MAX_TABLE_CHARACTERS = 2**28

_MAX_CATEGORIES = 30
_FORMULA = re.compile(rf"(?!{NUMBER}$)\s*[=+\-@]")


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by their line in the file so that errors can point at them."""

    path: Path
    cells: pd.DataFrame
    delimiter: str
    expected: tuple[str, ...] = ()  # the columns that were asked for

    def select(self, rows: NDArray[np.bool_]) -> Self:
        """The table with only the rows marked True."""
        return replace(self, cells=self.cells[rows])

    def column(self, name: str) -> Column:
        """The cells under a heading, whose letter case matters only if it tells two columns apart."""
        headings = self.cells.columns
        found = headings == name if name in headings else headings.map(match_key) == match_key(name)
        if not found.any():
            raise ValueError(f"{self.path} has no column {name!r}. Its columns are {list(headings)}.")
        if found.sum() > 1:
            raise ValueError(f"{self.path} has {found.sum()} columns named {name!r}. Rename all but one.")
        return self.cells.iloc[:, int(found.argmax())]

    def filled(self, name: str) -> Column:
        """A column that must have a value in every row."""
        column = self.column(name)
        if (missing := column.isin(list(filter(is_missing, column.unique().tolist())))).any():
            self.reject(column[missing], "marks a missing value. Fill it in or remove the row")
        return column

    def categories(self, name: str) -> Column:
        """A filled column in which 'Site A' and 'site a' are one value, as are 1 and 1.0."""
        return unify_spelling(self.filled(name))

    def files(self, name: str) -> list[Path]:
        """A column of paths, relative to the table, that must all exist."""
        return self.resolve(self.filled(name))

    def resolve(self, column: Column) -> list[Path]:
        """Cells as paths that must all exist."""
        paths = [self.path_of(cell) for cell in column]
        if any(absent := [not path.is_file() for path in paths]):
            self.reject(column[absent], f"is not a file. Paths are relative to {self.path.parent}")
        return paths

    def path_of(self, cell: str) -> Path:
        """A path relative to the table, with either slash."""
        return self.path.parent / Path(cell.replace("\\", "/")).expanduser()

    def regressors(self, name: str) -> NDArray[np.float64]:
        """One column for numbers, or a 0/1 column for each value of a column of text."""
        column = self.filled(name)
        if _with_hyphens(column).str.fullmatch(NUMBER).any():
            return self.numbers(name)[:, None]
        indicators = pd.get_dummies(unify_spelling(column)).to_numpy(np.float64)
        if indicators.shape[1] > min(_MAX_CATEGORIES, len(column) / 2):
            self.reject(column, "is not a plain number, and the column has too many values to be categories")
        return indicators

    def reject(self, cells: Column, problem: str) -> NoReturn:
        """Raise an error that points at the first of some bad cells."""
        others = f" ({len(cells)} such rows)" if len(cells) > 1 else ""
        where = f"{self.path}, line {cells.index[0]}, column {cells.name!r}{others}"
        raise ValueError(f"{where}: {cells.iloc[0]!r} {problem}.")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A filled column. A point or a comma is the decimal mark, unless it could as well be grouping thousands."""
        column = _with_hyphens(self.filled(name))
        if not (numeric := column.str.fullmatch(NUMBER)).all():
            self.reject(column[~numeric], "is not a plain number" + ", though other rows are" * bool(numeric.any()))
        if len(doubtful := doubtful_marks(column, self.delimiter)):
            self.reject(doubtful, AMBIGUOUS)
        numbers = column.str.replace(",", ".").to_numpy(np.float64)
        if not np.isfinite(numbers).all():
            self.reject(column[~np.isfinite(numbers)], "is too large")
        return numbers


def _with_hyphens(column: Column) -> Column:
    return column.str.replace("\N{MINUS SIGN}", "-")


def unify_spelling(column: Column) -> Column:
    """Give the cells that share a match key one of their spellings, whatever the order of the rows."""
    return column.groupby(column.map(match_key)).transform("max")


def read_table(path: str | Path, expected: Sequence[str] = ()) -> Table:
    """Read delimited UTF-8 text (gzipped or not), a workbook or a Parquet file.

    The ``expected`` column names find the sheet, the header and the delimiter, so titles above the header do no harm.
    """
    path, wanted = Path(path), {match_key(name) for name in expected}

    sheets = read_sheets(path, MAX_TABLE_CHARACTERS, wanted)
    sheet = max(sheets, key=lambda sheet: _find_header(sheet, wanted)[0])
    header, body = sheet.split_at(_find_header(sheet, wanted)[1])
    cells = np.array(split_cells(SEPARATOR.join(body.fitted(len(header), pad=True).rows)), object)
    frame = pd.DataFrame(cells.reshape(-1, len(header)), index=body.lines, columns=header, dtype=str)
    frame = frame.loc[:, (frame.columns != "") | (frame != "").any().to_numpy()]
    return Table(path, frame, sheet.delimiter, tuple(expected))


def _find_header(sheet: Sheet, wanted: set[str]) -> tuple[int, int]:
    """The most wanted names in a row, and the first such row that reaches as far right as most do, unlike a title."""
    head = [split_cells(row.rstrip()) for row in sheet.rows[:HEAD_ROWS]] or [[]]
    usual = np.median([len(cells) for cells in head])
    fits = [(len(wanted.intersection(map(match_key, cells))), len(cells) >= usual) for cells in head]
    return max(fits)[0], fits.index(max(fits))


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table, gzipped if so named, in which no text runs as a formula when a spreadsheet opens it."""
    _inert(table).to_csv(path, index=False, lineterminator="\n")


def write_matrix(values: pd.DataFrame, path: Path) -> None:
    """Like `write_csv`, for the index and a large table of numbers. Arrow is faster, and quotes every name."""
    table = _inert(values.reset_index(allow_duplicates=True))
    columns = [pa.array(column, from_pandas=True) for _, column in table.items()]
    csv.write_csv(pa.table(columns, list(table.columns)), path)


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.rename(columns=inert)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].astype(object).map(inert).to_numpy())
    return safe

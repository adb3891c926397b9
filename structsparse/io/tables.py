"""Delimited text as people and spreadsheets save it. Every cell is text until a column is asked for as numbers."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Column: TypeAlias = "pd.Series[str]"

_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "."}
_MAX_CATEGORIES = 30
_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
# Only whole numbers have a second spelling: 007 and 7, or 1.1 and 1.10, may well be different people.
_WHOLE = re.compile(r"^(-?(?:0|[1-9]\d*))(?:\.0+|,00?)$")


def match_key(text: str) -> str:
    """Equal for two spellings that differ only in letter case, spacing, invisible marks, Unicode form or a '.0'."""
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return _WHOLE.sub(r"\1", " ".join(unicodedata.normalize("NFKC", visible).casefold().split()))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual marks for no value."""
    return match_key(cell) in _MISSING


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by their line in the file so that errors can point at them."""

    path: Path
    cells: pd.DataFrame
    delimiter: str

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
        if (missing := column.map(is_missing)).any():
            self.reject(column[missing], "marks a missing value. Fill it in or remove the row")
        return column

    def categories(self, name: str) -> Column:
        """A filled column in which 'Site A' and 'site a' are one value, as are 1 and 1.0."""
        return unify_spelling(self.filled(name))

    def files(self, name: str) -> list[Path]:
        """A column of paths, relative to the table, that must all exist."""
        column = self.filled(name)
        paths = [self.path.parent / Path(cell.replace("\\", "/")).expanduser() for cell in column]
        if any(absent := [not path.is_file() for path in paths]):
            self.reject(column[absent], f"is not a file. Paths are relative to {self.path.parent}")
        return paths

    def regressors(self, name: str) -> NDArray[np.float64]:
        """One column for numbers, or a 0/1 column for each value of a column of text."""
        column = self.filled(name).str.replace("\N{MINUS SIGN}", "-")
        numeric = column.str.fullmatch(_NUMBER)
        if numeric.all():
            return self._numbers(column)[:, None]
        if numeric.any():
            self.reject(column[~numeric], "is not a plain number, though other rows are")
        indicators = pd.get_dummies(unify_spelling(column)).to_numpy(np.float64)
        if indicators.shape[1] > min(_MAX_CATEGORIES, len(column) / 2):
            self.reject(column, "is not a plain number, and the column has too many values to be categories")
        return indicators

    def reject(self, cells: Column, problem: str) -> NoReturn:
        """Raise an error that points at the first of some bad cells."""
        others = f" ({len(cells)} such rows)" if len(cells) > 1 else ""
        where = f"{self.path}, line {cells.index[0]}, column {cells.name!r}{others}"
        raise ValueError(f"{where}: {cells.iloc[0]!r} {problem}.")

    def _numbers(self, column: Column) -> NDArray[np.float64]:
        """A point or a comma is the decimal mark, unless it could as well be grouping thousands."""
        commas, points = (column[column.str.contains(mark, regex=False)] for mark in ",.")
        # Spreadsheets that separate cells by semicolons are those that group thousands by points.
        doubtful = points if commas.empty and self.delimiter == ";" else commas
        if len(doubtful) and (doubtful.str.fullmatch(_THOUSANDS).all() or (len(commas) and len(points))):
            self.reject(doubtful, "is ambiguous. Use one decimal mark, and nothing that looks like grouped thousands")
        numbers = column.str.replace(",", ".").to_numpy(np.float64)
        if not np.isfinite(numbers).all():
            self.reject(column[~np.isfinite(numbers)], "is too large")
        return numbers


def unify_spelling(column: Column) -> Column:
    """Give the cells that share a match key one of their spellings, whatever the order of the rows."""
    return column.groupby(column.map(match_key)).transform("max")


def read_table(path: Path, expected: Sequence[str]) -> Table:
    """Read UTF-8 text delimited by tabs, commas, semicolons or bars.

    The ``expected`` column names find both the header and the delimiter, so titles above the header do no harm.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    lines = text.split("\n")
    start, delimiter = _find_header(lines, expected)
    rows = _read_rows(path, lines, start, delimiter)
    if len(rows) < 2:
        raise ValueError(f"{path} has no rows below a header.")
    header = rows.pop(min(rows))
    for line, cells in rows.items():
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, line {line}: there are {len(cells)} cells, but the header has {len(header)}.")
        rows[line] = (cells + [""] * len(header))[: len(header)]
    frame = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str)
    return Table(path, frame.loc[:, (frame.columns != "") | (frame != "").any().to_numpy()], delimiter)


def _find_header(lines: list[str], expected: Sequence[str]) -> tuple[int, str]:
    """The line and delimiter that show the most expected names; among those, the first with the most cells."""
    wanted = {match_key(name) for name in expected}

    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        cells = [match_key(cell).strip('"') for cell in lines[candidate[0]].split(candidate[1])]
        return len(wanted.intersection(cells)), sum(map(bool, cells))

    return max(product(range(min(len(lines), _HEADER_SEARCH_LINES)), _DELIMITERS), key=fit)


def _read_rows(path: Path, lines: list[str], start: int, delimiter: str) -> dict[int, list[str]]:
    """The rows from ``start`` on that are not blank, by line number."""
    # Strict, because an unclosed quote would otherwise swallow the rows after it.
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines[start:]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows, line = {}, start + 1
    try:
        for cells in reader:
            rows[line] = [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}. Check the quotation marks.") from error
    return {line: cells for line, cells in rows.items() if any(cells)}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table in which no text runs as a formula when a spreadsheet opens it."""
    text = table.select_dtypes(exclude=["number", "bool"])
    formula = rf"^(?!{_NUMBER}$)(\s*[=+\-@])"
    table.assign(**text.replace(formula, r"'\1", regex=True)).to_csv(path, index=False, lineterminator="\n")

"""Large tables that are mostly numbers, parsed by Arrow a block of rows at a time."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from structsparse.io.cells import AMBIGUOUS, MISSING, NUMBER, THOUSANDS, doubtful_marks, is_missing, match_key
from structsparse.io.sheets import (
    HEAD_ROWS,
    SEPARATOR,
    Sheet,
    cell_text,
    is_parquet,
    read_parquet,
    read_sheets,
    split_cells,
)

MAX_CHARACTERS = 2**33
SAMPLE_HEADING = re.compile(r"(sample|subject|participant|patient)s?[ _.]?(id|name)?")
FEATURE_HEADING = re.compile(r"(gene|probe|probeset|feature|entrez|symbol|vertex)s?([ _.]?(id|name|symbol))?")

_BLOCK_CELLS = 2**18
_HEAD_CELLS = 1000
_USUAL_MISSING = pa.array(["", "NA"], pa.large_string())


class Matrix:
    """The cells below a header. As numbers, a missing value is NaN and any other text is infinite."""

    path: Path
    header: list[str]
    lines: list[int]

    def text(self, column: int, rows: slice = slice(None)) -> list[str]:
        raise NotImplementedError

    def numbers(self, rows: NDArray[np.intp], columns: NDArray[np.intp], n_threads: int) -> NDArray[np.float32]:
        raise NotImplementedError

    def reject(self, row: int, column: int, problem: str) -> NoReturn:
        (cell,) = self.text(column, slice(row, row + 1))
        raise ValueError(f"{self.path}, line {self.lines[row]}, column {self.header[column]!r}: {cell!r} {problem}.")


def read_matrix(path: Path, ids: Collection[str]) -> Matrix:
    """Read a table of any format. Of a workbook's sheets, it takes the one that shows the most ``ids`` and cells."""
    if is_parquet(path):
        return _ArrowMatrix(path, read_parquet(path))
    sheets = read_sheets(path, MAX_CHARACTERS)
    if len(sheets) == 1:
        return _TextMatrix(sheets[0])
    keys = set(map(match_key, ids))

    def fit(sheet: Sheet) -> tuple[bool, int]:
        shown = any(match_key(cell) in keys for row in sheet.rows for cell in split_cells(row))
        return shown, sum(row.count(SEPARATOR) for row in sheet.rows)

    return _TextMatrix(max(sheets, key=fit))


def _find_header(rows: list[str]) -> int:
    """The first row about as full as any: a header may lack a cell. A short title gives way to the words below it."""
    cells = [split_cells(row, most=_HEAD_CELLS) for row in rows[:HEAD_ROWS]]
    counts = [len(row) - row.count("") for row in cells]
    enough = max(counts, default=0) - 1
    start = next((at for at, count in enumerate(counts) if count >= enough and len(cells[at]) > 1), 0)
    for row, count in zip(cells[start + 1 : -1], counts[start + 1 : -1], strict=True):
        if count <= counts[start] or any(cell and (re.match(NUMBER, cell) or is_missing(cell)) for cell in row):
            break
        start += 1
    return start


class _TextMatrix(Matrix):
    def __init__(self, sheet: Sheet) -> None:
        header, body = sheet.split_at(_find_header(sheet.rows))
        first, corner = body.rows[0], match_key(header[0])
        while not header[-1] and len(header) > first.count(SEPARATOR) + 1:
            header.pop()
        headed = corner in ("", "id", "name") or SAMPLE_HEADING.fullmatch(corner) or FEATURE_HEADING.fullmatch(corner)
        if not headed and first.rstrip().count(SEPARATOR) == len(header):
            header.insert(0, "")  # R's write.table gives the row names no cell in the header
        self.path, self.header, self.lines = sheet.path, header, body.lines
        self._body = body.fitted(len(header), pad=False)

    def text(self, column: int, rows: slice = slice(None)) -> list[str]:
        if 2 * column < len(self.header):
            return [row.split(SEPARATOR, column + 1)[column].strip() for row in self._body.rows[rows]]
        back = len(self.header) - column
        return [row.rsplit(SEPARATOR, back)[-back].strip() for row in self._body.rows[rows]]

    def numbers(self, rows: NDArray[np.intp], columns: NDArray[np.intp], n_threads: int) -> NDArray[np.float32]:
        values, width = np.empty((len(rows), len(columns)), np.float32), len(self.header)
        texts, height = [self._body.rows[row] for row in rows], max(_BLOCK_CELLS // width, 1)
        marked = self._body.delimiter == ";" or any("," in text for text in texts)

        def parse(start: int) -> dict[int, str]:
            block = texts[start : start + height]
            cells = _cells_at(SEPARATOR.join(block), (width * np.arange(len(block))[:, None] + columns).ravel())
            values[start : start + height] = _parse(cells, marked).reshape(len(block), -1)
            return {start * len(columns) + at: cell for at, cell in _show_marks(cells).items()} if marked else {}

        with ThreadPoolExecutor(n_threads) as pool:
            shown = {at: cell for found in pool.map(parse, range(0, len(rows), height)) for at, cell in found.items()}
        if len(doubtful := doubtful_marks(pd.Series(shown, dtype=str), self._body.delimiter)):
            row, column = divmod(doubtful.index.min(), len(columns))
            self.reject(rows[row], columns[column], AMBIGUOUS)
        return values


class _ArrowMatrix(Matrix):
    def __init__(self, path: Path, table: Any) -> None:
        if not table.num_rows:
            raise ValueError(f"{path} has no rows below a header.")
        self.path, self.header = path, [name.strip() for name in table.column_names]
        self.lines, self._columns = list(range(2, table.num_rows + 2)), table.columns

    def text(self, column: int, rows: slice = slice(None)) -> list[str]:
        return [cell_text(value).strip() for value in self._columns[column][rows].to_pylist()]

    def numbers(self, rows: NDArray[np.intp], columns: NDArray[np.intp], n_threads: int) -> NDArray[np.float32]:
        values = np.empty((len(columns), len(rows)), np.float32)
        for out, column in zip(values, columns, strict=True):
            if pa.types.is_floating(kind := self._columns[column].type) or pa.types.is_integer(kind):
                with np.errstate(over="ignore"):
                    out[:] = self._columns[column].to_numpy()[rows]
            else:
                out[:] = _parse(pa.array(self.text(column), pa.large_string()), commas=False)[rows]
        return values.T


def _cells_at(text: str, positions: NDArray[np.intp]) -> Any:
    """Arrow's own split is several times slower than viewing the text as cells and separators in turn."""
    data = text.encode()
    cuts = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(SEPARATOR))
    offsets = np.empty(2 * len(cuts) + 2, np.int64)
    offsets[0], offsets[1:-1:2], offsets[2::2], offsets[-1] = 0, cuts, cuts + 1, len(data)
    pieces = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
    return pieces.take(2 * positions)


def _parse(cells: Any, commas: bool) -> NDArray[np.float32]:
    """Each step costs more than the one before, and runs only if that one fails."""
    if commas:
        cells = pc.replace_substring(cells, ",", ".")
    if pc.min(pc.binary_length(cells)).as_py() <= len("NA"):
        cells = pc.if_else(pc.is_in(cells, _USUAL_MISSING), None, cells)
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float32()).to_numpy(zero_copy_only=False)
    cells = _tidy(cells)
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, cells.type)), None, cells)
    plain = pc.match_substring_regex(cells, f"^{NUMBER.replace(',', '')}$")
    return pc.if_else(plain, cells, pa.scalar("inf", cells.type)).cast(pa.float32()).to_numpy(zero_copy_only=False)


def _tidy(cells: Any) -> Any:
    return pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")


def _show_marks(cells: Any) -> dict[int, str]:
    """For each of the comma and the point, the first number with it, and the first in which it groups no thousands."""
    cells, shown = _tidy(cells), dict[int, str]()
    for mark in ",.":
        having = pc.indices_nonzero(pc.match_substring(cells, mark))
        for some in (having[:HEAD_ROWS], having):  # the first few nearly always settle it
            numbers = some.filter(pc.match_substring_regex(cells.take(some), f"^{NUMBER}$"))
            clear = numbers.filter(pc.invert(pc.match_substring_regex(cells.take(numbers), f"^{THOUSANDS}$")))
            if len(clear):
                break
        shown |= {at: cells[at].as_py() for at in numbers[:1].to_pylist() + clear[:1].to_pylist()}
    return shown

"""Tables of named features, such as genes, with samples in rows or in columns."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from structsparse._wording import listed
from structsparse.io.cells import NUMBER, is_missing, locate, match_key
from structsparse.io.matrices import FEATURE_HEADING, SAMPLE_HEADING, Matrix, read_matrix

_LABEL_COLUMNS = 8
_TOTALS = ("total", "totals", "grand total", "sum")
_NO_HEADING = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and readr rewrite an empty one
_INDEX_HEADING = re.compile(r"x|index|row|#|no|nr")
_MONTH = "(jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?"
_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}([-. ]+\d+)?|{_MONTH}[- ]\d\d|\d{{4}}-\d\d-\d\d( [\d:]+)?|\d\d?([/.])\d\d?\5\d\d(\d\d)?",
    re.IGNORECASE,
)


def read_feature_table(
    path: str | Path, ids: Sequence[str], *, n_threads: int = 1, notes: list[str] | None = None
) -> pd.DataFrame:
    """The file's samples that are among ``ids``, in that order, by its features in the file's order, as float32.

    The ids tell whether samples are rows or columns. A feature that repeats gets the mean of its values, and a missing
    value is NaN. What is merged or left out is added to ``notes``, or without them is a warning.
    """
    ids, said = [str(each) for each in ids], list[str]()
    matrix = read_matrix(Path(path), ids)
    id_column = _find_id_column(matrix, ids)
    labels = matrix.header if id_column is None else matrix.text(id_column)
    positions = locate(ids, labels)
    found, counts = positions[positions >= 0], Counter(labels)
    if repeated := [labels[position] for position in found if counts[labels[position]] > 1]:
        raise ValueError(f"{path} has more than one sample named {listed(map(repr, repeated))}.")
    if id_column is None:
        names, values = _read_columns(matrix, found, n_threads)
    else:
        names, values = _read_rows(matrix, found, id_column, n_threads, said)
    names, values = _merge_repeats(*_drop_unknown(names, values, said), said)
    if not names:
        raise ValueError(f"{path} has no features. {' '.join(said)}".strip())
    for note in said:
        if notes is None:
            warnings.warn(f"{path}: {note}", stacklevel=2)
        else:
            notes.append(f"{Path(path).name}: {note}")
    return pd.DataFrame(values, index=list(compress(ids, positions >= 0)), columns=names, copy=False)


def looks_like_date(name: str) -> bool:
    """Whether a name is what a spreadsheet makes of a gene such as SEPT2 or MARCH1."""
    return bool(_DATE.fullmatch(name))


def _label_columns(matrix: Matrix) -> list[int]:
    width = len(matrix.header)
    return sorted({*range(min(width, _LABEL_COLUMNS)), width - 1})


def _find_id_column(matrix: Matrix, ids: list[str]) -> int | None:
    """The column that holds the ids, or None if the header does."""
    across, down = int((locate(ids, matrix.header) >= 0).sum()), {}
    for column in _label_columns(matrix):
        if not (column and _holds_measurements(matrix, column)):
            down[column] = int((locate(ids, matrix.text(column)) >= 0).sum())
    # Row numbers can pass for ids that are numbers, so a column with a heading comes before one without.
    column = max(down, key=lambda at: (down[at] > 0 and not _is_index(matrix, at), down[at]))
    if not across and not down[column]:
        raise ValueError(
            f"{matrix.path} has none of the sample ids, such as {ids[0]!r}. Its header holds "
            f"{listed(map(repr, matrix.header))}, and its first column {listed(map(repr, matrix.text(0)))}. "
            "Choose the column of ids with --id."
        )
    if not across or not down[column]:
        return None if across else column
    heading = match_key(matrix.header[column])
    if SAMPLE_HEADING.fullmatch(heading):
        return column
    if FEATURE_HEADING.fullmatch(match_key(matrix.header[0])) or locate([heading], ids)[0] >= 0:
        return None
    raise ValueError(
        f"{matrix.path} has sample ids both in its header and in column {column + 1}. Head that column 'sample' if "
        "samples are rows, or head the first column 'feature' if they are columns."
    )


def _holds_measurements(matrix: Matrix, column: int) -> bool:
    """Whether a column is numbers that repeat or have decimals, as names do not."""
    cells = matrix.text(column, slice(1000))
    numbers = list(filter(re.compile(NUMBER).fullmatch, cells))
    if not all(map(is_missing, set(cells).difference(numbers))):
        return False
    return len(set(numbers)) <= len(numbers) / 2 or not all(match_key(cell).isdigit() for cell in numbers)


def _is_index(matrix: Matrix, column: int) -> bool:
    """Whether a column is the row numbers that R and pandas write."""
    heading = matrix.header[column]
    named_so = _NO_HEADING.fullmatch(heading) or _INDEX_HEADING.fullmatch(match_key(heading))
    return bool(named_so) and all(map(str.isdigit, matrix.text(column)))


def _read_columns(matrix: Matrix, samples: NDArray[np.intp], n_threads: int) -> tuple[list[str], NDArray[np.float32]]:
    others = [column for column in _label_columns(matrix) if column not in samples]
    named = [column for column in others if not _holds_measurements(matrix, column)] or others
    if not named:
        raise ValueError(f"{matrix.path} has no column of feature names.")
    if len(named) > 1 and _is_index(matrix, named[0]) and _counts_rows(matrix.text(named[0])):
        named.pop(0)
    rows = np.arange(len(matrix.lines))
    values = matrix.numbers(rows, samples, n_threads)
    _refuse_text(matrix, np.isinf(values), rows, samples)
    return matrix.text(named[0]), values.T


def _counts_rows(cells: list[str]) -> bool:
    return int(cells[0]) <= 1 and bool((np.diff(np.array(cells, float)) == 1).all())


def _read_rows(
    matrix: Matrix, samples: NDArray[np.intp], id_column: int, n_threads: int, notes: list[str]
) -> tuple[list[str], NDArray[np.float32]]:
    columns = np.delete(np.arange(len(matrix.header)), id_column)
    if id_column and _is_index(matrix, 0):  # in a file sorted by class, row numbers would give the class away
        notes.append("Left out the first column, which numbers the rows.")
        columns = columns[1:]
    if not len(columns):
        raise ValueError(f"{matrix.path} has sample ids, but no features.")
    values = matrix.numbers(samples, columns, n_threads)
    if (text := np.isinf(values)).any():
        words = np.asarray(text.any(axis=0) & ~np.isfinite(values).any(axis=0))
        for at in np.flatnonzero(words):  # "5%" and "1 234" are numbers in a form that is not read
            row = samples[text[:, at].argmax()]
            words[at] = not re.match(r"[\W_]*\d", matrix.text(columns[at], slice(row, row + 1))[0])
        _refuse_text(matrix, text & ~words, samples, columns)
        notes.append(f"Left out columns of text: {listed(repr(matrix.header[at]) for at in columns[words])}.")
        columns, values = columns[~words], values[:, ~words]
    return [matrix.header[column] for column in columns], values


def _refuse_text(matrix: Matrix, text: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
    if count := np.count_nonzero(text):
        row, column = np.unravel_index(text.argmax(), text.shape)
        others = f" ({count} such cells)" if count > 1 else ""
        problem = f"is not a finite number without units or grouped thousands{others}. Write NA for a missing value"
        matrix.reject(rows[row], columns[column], problem)


def _drop_unknown(
    names: list[str], values: NDArray[np.float32], notes: list[str]
) -> tuple[list[str], NDArray[np.float32]]:
    """Leave out features without a name, a spreadsheet's total, and names that it has turned into the same date."""
    nameless = [is_missing(name) or name == "---" or bool(_NO_HEADING.fullmatch(name)) for name in names]
    if lost := np.count_nonzero(~np.isnan(values[:, nameless]).all(axis=0)):
        notes.append(f"Left out {lost} features that have no name.")
    if dates := Counter(sorted(filter(looks_like_date, names))):
        notes.append(f"These names look like dates, as a spreadsheet makes of genes such as SEPT2: {listed(dates)}.")
    if clashes := [date for date, count in dates.items() if count > 1]:
        notes.append(f"Left out every {listed(clashes)}: each repeats, and may be several genes, as MARC1 and MARCH1.")
    kept = [not blank and dates[name] < 2 for name, blank in zip(names, nameless, strict=True)]
    if names and match_key(names[-1]).rstrip(":") in _TOTALS and _ends_in_total(values):
        notes.append(f"Left out {names[-1]!r}, which is the sum of the other features.")
        kept[-1] = False
    return (names, values) if all(kept) else (list(compress(names, kept)), values[:, kept])


def _ends_in_total(values: NDArray[np.float32]) -> bool:
    return np.allclose(np.nansum(values[:, :-1], axis=1, dtype=np.float64), values[:, -1], rtol=1e-3, atol=1e-2)


def _merge_repeats(
    names: list[str], values: NDArray[np.float32], notes: list[str]
) -> tuple[list[str], NDArray[np.float32]]:
    codes, unique = pd.factorize(np.array(names, object))
    if len(unique) == len(names):
        return names, values
    repeats = (np.bincount(codes) > 1)[codes]
    means = pd.DataFrame(values[:, repeats].T, dtype=np.float64).groupby(codes[repeats]).mean()
    merged = values[:, np.unique(codes, return_index=True)[1]]
    merged[:, means.index] = means.to_numpy().T
    notes.append(
        f"Averaged {repeats.sum()} features that share names into {len(means)}: {listed(sorted(unique[means.index]))}."
    )
    return unique.tolist(), merged

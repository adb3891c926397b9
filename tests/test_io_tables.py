import csv
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structsparse.io import read_table, sheets, tables, write_csv, write_matrix

CLEAN = "id,group,age\n007,case,31.5\n010,Zürich,40\n1e3,case,-2.25\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "samples.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "samples.csv", ["group", "age"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Cohort, as of May, by group\n\n" + CLEAN,
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "," + CLEAN.replace("\n", "\n,"),
        CLEAN.replace("id,group,age", '"ID","Group","Age"').replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_tables_as_people_save_them(read, text):
    table = read(text)
    assert table.cells.iloc[:, 0].tolist() == ["007", "010", "1e3"]
    assert table.column("group").tolist() == ["case", "Zürich", "case"]
    np.testing.assert_array_equal(table.regressors("age"), [[31.5], [40], [-2.25]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("id,group,age\n", "no rows"),
        (CLEAN.replace("age", "years"), r"no column 'age'.*'years'"),
        (CLEAN.replace("id", "age"), "2 columns named 'age'"),
        (CLEAN.replace("31.5", "31,5"), "line 2: there are 4 cells"),
        (CLEAN.replace("010", '"010'), "line 3: .*quotation"),
        (CLEAN.replace("40", "NA"), "line 3, column 'age': 'NA' marks a missing value"),
        (CLEAN.replace("40", "40 y"), "line 3, column 'age': '40 y' is not a plain number"),
        ("group;age\na;1,234\nb;987\n", "line 2.*'1,234' is ambiguous"),
        ("group;age\na;1.234\nb;987\n", "line 2.*'1.234' is ambiguous"),
        ("group;age\na;1,5\nb;2.5\n", "line 2.*'1,5' is ambiguous"),
        ("group,age\na,31y\nb,32y\nc,33y\n", "too many values"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text).regressors("age")


def test_another_encoding_is_refused(read):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read(CLEAN, "cp1252")


def test_categories_ignore_case_and_spacing(read):
    table = read("group,age\nSite A,1\nsite  a,2\nB,3\nb\u200b,4\n")
    np.testing.assert_array_equal(table.regressors("group"), [[0, 1], [0, 1], [1, 0], [1, 0]])


def test_whole_numbers_match_by_value_and_other_numbers_stay_text(read):
    cells = ["1", "1.0", "1.00", "1,0", "10", "1,000", "007", "7", "1.1", "1.10"]
    table = read("group;age\n" + "".join(f"{cell};1\n" for cell in cells))
    assert table.categories("group").tolist() == ["1.00"] * 4 + cells[4:]


def test_paths_are_relative_to_the_table_with_either_slash(tmp_path, read):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a.nii").touch()
    assert read("group,age\nscans/a.nii,1\nscans\\a.nii,2\n").files("group") == [tmp_path / "scans/a.nii"] * 2
    with pytest.raises(ValueError, match=r"line 3.*'b\.nii' is not a file"):
        read("group,age\nscans/a.nii,1\nb.nii,2\n").files("group")


def test_written_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1", "007", "a,=b"]
    write_csv(pd.DataFrame({"text": texts, "score": -0.5}), tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["text"] for row in rows] == ["'" + text for text in texts[:5]] + texts[5:]
    assert {row["score"] for row in rows} == {"-0.5"}


def test_headings_and_mixed_columns_are_never_formulas_either(tmp_path):
    table = pd.DataFrame({"=A1": pd.Categorical(["=1+1", "b"]), "mixed": ["@x", -3]})
    write_csv(table, tmp_path / "out.csv.gz")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == b"'=A1,mixed\n'=1+1,'@x\nb,-3\n"


@pytest.mark.parametrize("text", [",age\na,1.5\nb,2\n", "Ages\n;age\na;1,5\nb;2\n", "id,age\na,1.5,\nb,2\n"])
def test_the_header_is_found_without_expected_names(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").numbers("age").tolist() == [1.5, 2]


def test_a_full_stop_makes_no_new_category(read):
    assert read("group,age\nOslo.,1\nOslo,2\n1.,3\n1,4\n").categories("group").nunique() == 3


def save_formats(folder):
    frame = pd.DataFrame({"id": ["007", "010", "1e3"], "group": ["case", "Zürich", "case"], "age": [31.5, 40, -2.25]})
    frame.to_csv(folder / "t.tsv.gz", sep="\t", index=False)
    frame.set_index("id").to_parquet(folder / "t.parquet")
    with pd.ExcelWriter(folder / "t.xlsx") as book:
        pd.DataFrame({"About": ["this", "book"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="people", index=False, startrow=2, startcol=1)


@pytest.mark.parametrize(("name", "lines"), [("t.tsv.gz", [2, 3, 4]), ("t.parquet", [2, 3, 4]), ("t.xlsx", [4, 5, 6])])
def test_other_formats_give_the_same_cells_and_are_refused_when_cut(tmp_path, name, lines):
    save_formats(tmp_path)
    cells = read_table(path := tmp_path / name, ["group", "age"]).cells
    assert cells["id"].tolist() == ["007", "010", "1e3"]
    assert cells["age"].astype(float).tolist() == [31.5, 40, -2.25]
    assert (list(cells.columns), list(cells.index)) == (["id", "group", "age"], lines)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_table(path, ["group"])


def test_a_workbook_that_claims_billions_of_cells_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "vast.xlsx")
    with pytest.raises(ValueError, match=r"vast\.xlsx.*claims 17,179,869,184 cells"):
        read_table(tmp_path / "vast.xlsx")


@pytest.mark.parametrize(("module", "limit"), [(sheets, "MAX_LINE"), (tables, "MAX_TABLE_CHARACTERS")])
def test_text_past_a_limit_is_refused(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 14)
    with pytest.raises(ValueError, match=r"samples\.csv.*limits are"):
        read(CLEAN)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.text('ab7,;\t"\né', max_size=5), min_size=2, max_size=2), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter, quoting):
    rows = [[f"<{first}>", second.strip()] for first, second in rows]
    with (path := tmp_path_factory.mktemp("csv") / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["one", "two"], *rows])
    assert read_table(path, ["one", "two"]).cells.to_numpy().tolist() == rows


def test_a_written_matrix_keeps_every_digit_and_runs_no_formula(tmp_path):
    names = pd.Index(["=1+1", 'a,"b"', "gène"], name="gene")
    values = pd.DataFrame([[0.1 + 0.2, np.nan], [1e-300, -3], [1e22, 0]], names, ["@s", "gene"])
    write_matrix(values, tmp_path / "genes.csv")
    cells = read_table(tmp_path / "genes.csv").cells
    assert list(cells) == ["gene", "'@s", "gene"]
    assert cells.iloc[:, 0].tolist() == ["'=1+1", 'a,"b"', "gène"]
    assert [[float(cell or "nan") for cell in row] for row in cells.to_numpy()[:, 1:]] == [
        pytest.approx(row, rel=0, abs=0, nan_ok=True) for row in values.to_numpy().tolist()
    ]

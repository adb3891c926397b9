import gzip
import shutil

import array_files as files
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from structsparse.cli import app
from structsparse.io import read_feature_table
from structsparse.prepare import prepare_cohorts
from structsparse.preprocessing import RMA

CONFIG = """
[labels]
control = ["ctrl", "healthy"]
case = "schizo*"

[cohorts.A]
series = "A.txt"
platform = "GPL1.soft"
label = "Disease"
keep = { region = "ba9" }
subject = "donor"

[cohorts.B]
cel = "raw"
cdf = "Tiny.cdf"
samples = "B.csv"
platform = "genes.csv"
label = "dx"
drop = { dx = "bipolar" }
columns = { age = "years" }
"""
ANNOTATION = [
    ("p1", "G1 /// G2", "1 /// 2"),
    ("p2", "G1", "1"),
    ("p3", "G3 /// G3", "3"),
    ("p4", "", ""),
    ("p5", "G1", "1"),
    ("p6", "1-Mar", ""),
    ("p7", "44256", ""),
    ("p8", "G99", "99"),
]
SETS = {f"{gene}_at": list(range(10 * gene, 10 * gene + 10)) for gene in range(1, 40)}
SCANS = files.raw_intensities(4, 400)


@pytest.fixture
def folder(tmp_path):
    described = [
        ["disease: ctrl", "disease: Schizophrenia", "disease: control", "disease: ctrl", ""],
        ["region: BA9", "region: BA9", "region: BA9", "region: BA10", "region: BA9"],
        ["Age: 50", "Age: 60", "Age: 70", "Age: 1", "Age: 2"],
        ["donor: d1", "donor: d2", "donor: =1+1", "donor: d1", "donor: d5"],
    ]
    lines = [("platform_id", ["GPL1"] * 5), *(("characteristics_ch1", line) for line in described)]
    rows = [(f"p{probe}", 2.0 ** (probe + np.arange(5))) for probe in range(1, 10)]
    (tmp_path / "A.txt").write_bytes(files.series([f"GSM{n}" for n in range(1, 6)], lines, rows))
    (tmp_path / "GPL1.soft").write_bytes(files.platform(ANNOTATION, ("ID", "Gene Symbol", "ENTREZ_GENE_ID")))
    (tmp_path / "raw").mkdir()
    scans = SCANS.reshape(4, 20, 20)
    (tmp_path / "raw/GSM11_brain.CEL.gz").write_bytes(gzip.compress(files.text_cel(scans[0])))
    (tmp_path / "raw/GSM110.cel").write_bytes(files.binary_cel(scans[1]))
    (tmp_path / "raw/007.CEL").write_bytes(files.console_cel(scans[2]))
    (tmp_path / "raw/stray.CEL").write_bytes(files.binary_cel(scans[3]))
    (tmp_path / "Tiny.cdf").write_bytes(files.binary_cdf(SETS, (20, 20)))
    (tmp_path / "B.csv").write_text("id,dx,years\nGSM110,schizo,31\n007,Healthy,32\nGSM11,healthy,33\nx,bipolar,34\n")
    (tmp_path / "genes.csv").write_text("entrez,symbol,probe\n" + "".join(f"{n}.0,G{n},{n}_at\n" for n in range(1, 40)))
    (tmp_path / "cohorts.toml").write_text(CONFIG)
    return tmp_path


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def run(folder, *options, out="out"):
    return CliRunner().invoke(app, ["prepare", str(folder / "cohorts.toml"), "--out", str(folder / out), *options])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_series_and_a_cel_folder_become_a_study_s_tables(folder):
    result = run(folder)
    assert result.exit_code == 0, result.output
    assert (folder / "out/samples.csv").read_text().splitlines() == [
        "sample,cohort,label,subject,disease,region,Age,dx",
        "GSM1,A,control,d1,ctrl,BA9,50,",
        "GSM2,A,case,d2,Schizophrenia,BA9,60,",
        "GSM3,A,control,'=1+1,control,BA9,70,",
        "GSM110,B,case,GSM110,,,31,schizo",
        "007,B,control,007,,,32,Healthy",
        "GSM11,B,control,GSM11,,,33,healthy",
    ]
    assert (folder / "out/genes/A.csv").read_text() == '"gene","GSM1","GSM2","GSM3"\n"G1",3.5,4.5,5.5\n"G3",3,4,5\n'
    rma = RMA(probesets=np.repeat(np.arange(1, 40), 10)).fit_transform(SCANS[:3, 10:])
    assert_allclose(read_feature_table(folder / "out/genes/B.csv", ["GSM11", "GSM110", "007"]), rma[:, [0, 2]], 1e-6)
    assert "--site cohort --subject subject --features" in result.output
    assert "A: its values are not logarithms, so log2 was taken" in result.output
    assert "1-Mar, 44256 look like dates" in result.output


def test_a_full_table_that_is_cut_between_lines_is_refused(folder):
    lines = ["#ID = \n", "ID\tGene Symbol\n", *(f"{probe}\t{gene}\n" for probe, gene, _ in ANNOTATION), "p9\tG1\n"]
    (folder / "GPL1.soft").write_text("".join(lines))
    assert list(prepare_cohorts(folder / "cohorts.toml").genes["A"]) == ["G1", "G3"]
    (folder / "GPL1.soft").write_text("".join(lines[:-1]))
    with pytest.raises(ValueError, match=r"GPL1\.soft lacks 1 of the 9 probes, such as 'p9'. It is cut short"):
        prepare_cohorts(folder / "cohorts.toml")


def test_a_probe_map_from_r_gives_the_values_of_the_cdf(folder):
    expected = prepare_cohorts(folder / "cohorts.toml").genes["B"]
    rows = "".join(f"{name},{cell + 1}\n" for name, cells in SETS.items() for cell in cells)
    (folder / "map.csv").write_text(f"probeset,pm_index\n{rows}")
    edit(folder / "cohorts.toml", 'cdf = "Tiny.cdf"', 'probe_map = "map.csv"')
    assert "Set first_index" in run(folder).output
    edit(folder / "cohorts.toml", '"map.csv"', '"map.csv"\nfirst_index = 1')
    pd.testing.assert_frame_equal(prepare_cohorts(folder / "cohorts.toml").genes["B"], expected)


def test_the_suggested_study_imputes_only_if_values_are_missing(folder):
    prepared = prepare_cohorts(folder / "cohorts.toml")
    assert "--max-missing" not in prepared.study_arguments(folder)
    prepared.genes["A"].iloc[0, 0] = np.nan
    assert "--max-missing" in prepared.study_arguments(folder)


def test_the_record_accounts_for_everything_dropped(folder):
    prepared = prepare_cohorts(folder / "cohorts.toml")
    assert prepared.dropped.groupby(["cohort", "reason"])["name"].agg(set).to_dict() == {
        ("A", "whose region is not ba9"): {"GSM4"},
        ("A", "without a label"): {"GSM5"},
        ("A", "with several genes"): {"p1"},
        ("A", "without a gene"): {"p4"},
        ("A", "with a date for a gene"): {"p6", "p7"},
        ("A", "not in the platform"): {"p9"},
        ("A", "not in every cohort"): {"G99"},
        ("B", "whose dx is bipolar"): {"x"},
        ("B", "of no described sample"): {"stray.CEL"},
        ("B", "not in every cohort"): {f"G{n}" for n in range(1, 40)} - {"G1", "G3"},
    }
    steps = prepared.record.query("cohort == 'A'")
    assert steps[["step", "kept", "dropped"]].to_numpy().tolist() == [
        ["read samples", 5, 0],
        ["filter", 4, 1],
        ["label", 3, 1],
        ["log scale", 9, 0],
        ["annotate", 4, 5],
        ["average", 3, 0],
        ["common genes", 2, 1],
    ]


@pytest.mark.parametrize("source", ['platform = "genes.csv"', "probes_are_genes = true", 'platform = "st.soft"'])
def test_entrez_ids_give_the_same_values_as_symbols(folder, source):
    by_symbol = prepare_cohorts(folder / "cohorts.toml").genes
    assigned = [(f"{n}_at", f"NM_1 // G{n} // x // 1p // {n} /// ENST1 // G{n} // x // --- // {n}") for n in range(40)]
    (folder / "st.soft").write_bytes(files.platform(assigned, ("ID", "gene_assignment")))
    (folder / "cohorts.toml").write_text('genes = "entrez"\n' + CONFIG.replace('platform = "genes.csv"', source))
    for name, values in prepare_cohorts(folder / "cohorts.toml").genes.items():
        pd.testing.assert_frame_equal(values.add_prefix("G"), by_symbol[name])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("cohorts.toml", 'platform = "GPL1', 'platfrom = "GPL1', "Did you mean 'platform'?"),
        ("cohorts.toml", "[cohorts.", "[cohort.", "Did you mean 'cohorts'?"),
        ("cohorts.toml", "[cohorts.A]", '[cohorts."../A"]', "only letters"),
        ("cohorts.toml", '"A.txt"', '"A.text"', "Did you mean 'A.txt'?"),
        ("cohorts.toml", '"A.txt"', "A.txt", "as TOML"),
        ("cohorts.toml", '"Disease"', '"diseas"', "Did you mean 'disease'?"),
        ("cohorts.toml", 'label = "dx"', "", "There are 'id', 'dx', 'years'"),
        ("cohorts.toml", '"bipolar"', '"bipolr"', "Did you mean 'bipolar'?"),
        ("cohorts.toml", 'drop = { dx = "bipolar" }', "", 'drop = { "dx" = ["bipolar"] }'),
        ("cohorts.toml", '{ dx = "bipolar" }', '"bipolar"', "should be a table"),
        ("cohorts.toml", '"bipolar"', '"*"', "No sample is left"),
        ("cohorts.toml", '"schizo*"', '["schizo*", "ctrl"]', "fits the labels control, case"),
        ("cohorts.toml", 'case = "schizo*"', 'case = "schizo*"\ngenes = "entrez"', "Move it above [labels]"),
        ("cohorts.toml", 'cdf = "Tiny.cdf"', "", "CEL files need one of cdf"),
        ("cohorts.toml", '"genes.csv"', '"GPL1.soft"', "lacks 39 of the 39 probes"),
        ("cohorts.toml", '"genes.csv"', '"genes.csv"\ngene_column = "entrez"', "numbers, not symbols"),
        ("A.txt", "GPL1", "GPL2", "from GPL2, but"),
        ("A.txt", "GSM1", "GSM11", "'GSM11' is in the cohorts A, B"),
        ("A.txt", "!series_matrix_table_end", "", "ends early"),
        ("B.csv", "007", "7", "no CEL file for 7"),
        ("B.csv", "007", "gsm11", "has two rows"),
        ("genes.csv", ",G", ",H", "No gene was measured in every cohort"),
        ("raw/GSM110.cel", "Tiny", "Huge", 'add chip = "Huge"'),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(folder, name, old, new, message):
    edit(folder / name, old, new)
    result = run(folder)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]
    assert not (folder / "out").exists()


def test_samples_can_be_dropped_by_id(folder):
    edit(folder / "cohorts.toml", '{ dx = "bipolar" }', '{ id = ["x", "007"] }')
    edit(folder / "cohorts.toml", 'subject = "donor"', 'drop = { geo_accession = "GSM1" }')
    assert list(prepare_cohorts(folder / "cohorts.toml").samples["sample"]) == ["GSM2", "GSM3", "GSM110", "GSM11"]


def test_a_characteristic_is_the_subject_only_if_named_so(folder):
    edit(folder / "A.txt", "donor:", "subject:")
    edit(folder / "cohorts.toml", 'subject = "donor"', "")
    prepared = prepare_cohorts(folder / "cohorts.toml")
    assert prepared.samples["original subject"][0] == "d1"
    assert "--subject" not in prepared.study_arguments(folder)


def test_scans_of_two_chips_are_not_one_cohort(folder):
    (folder / "raw/007.CEL").write_bytes(files.text_cel(SCANS[2].reshape(20, 20), "TinyB"))
    with pytest.raises(ValueError, match="Make a cohort of each kind of chip"):
        prepare_cohorts(folder / "cohorts.toml")


def test_only_an_earlier_run_is_replaced_and_only_when_asked(folder):
    assert run(folder).exit_code == 0
    (folder / "out/genes/C.csv").write_text("mine")
    before = contents(folder / "out")
    assert "--overwrite" in run(folder).stderr
    edit(folder / "cohorts.toml", "cohorts.B", "cohorts.C")
    assert "C.csv is in the way" in run(folder, "--overwrite").stderr
    edit(folder / "cohorts.toml", "cohorts.C", "cohorts.D")
    edit(folder / "genes.csv", ",G", ",H")
    assert "No gene" in run(folder, "--overwrite").stderr
    assert contents(folder / "out") == before
    edit(folder / "genes.csv", ",H", ",G")
    assert run(folder, "--overwrite").exit_code == 0
    assert sorted(path.name for path in (folder / "out/genes").iterdir()) == ["A.csv", "C.csv", "D.csv"]
    edit(folder / "cohorts.toml", "B.csv", "out/samples.csv")
    assert "its own input" in run(folder, "--overwrite").stderr


def test_a_user_s_samples_table_is_never_replaced(folder):
    (folder / "samples.csv").write_text("mine")
    before = contents(folder)
    assert "in the way" in run(folder, "--overwrite", out=".").stderr
    assert contents(folder) == before


@pytest.mark.realdata
@pytest.mark.parametrize("layout", ['cdf = "{}/Test3_text.CDF.gz"', 'probe_map = "{}/probe_map.csv"'])
def test_real_cel_files_give_r_s_values(real_data, tmp_path, layout):
    source = real_data / "affy_cel_samples"
    for path in [*source.glob("calvin/*"), source / "binary_v4/Test3.CEL"]:
        shutil.copy(path, tmp_path)
    expected = pd.read_csv(source / "ref_rma_3arrays.csv.gz", index_col=0)
    pd.DataFrame({"file": expected.columns, "kind": list("aab")}).to_csv(tmp_path / "s.csv", index=False)
    pd.DataFrame({"probe": expected.index, "symbol": expected.index}).to_csv(tmp_path / "g.csv", index=False)
    keys = ['cel = "."', layout.format(source.as_posix()), 'samples = "s.csv"', 'platform = "g.csv"', 'label = "kind"']
    (tmp_path / "c.toml").write_text("\n".join(["[cohorts.T]", *keys]))
    values = prepare_cohorts(tmp_path / "c.toml").genes["T"]
    assert_allclose(values.loc[expected.columns, expected.index], expected.T, rtol=0, atol=1e-4)

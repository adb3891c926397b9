import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from study_files import simulate, write
from typer.testing import CliRunner

from structsparse.cli import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def study_arguments(folder, **changes):
    options = {"images": "image", "target": "group", "site": "site", "models": "svm", "out": folder / "out"} | changes
    return ["study", folder / "samples.csv", "--no-report", *(f"--{name}={value}" for name, value in options.items())]


def test_help_loads_no_heavy_library():
    code = "import sys; from structsparse.cli import app; app(['study', '--help'], standalone_mode=False); "
    code += "print(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Usage" in run.stdout
    assert not {"numpy", "pandas", "scipy", "sklearn", "nibabel"} & set(run.stderr.split())


def test_a_study_loads_no_plotting_library_before_its_report():
    code = "import sys, structsparse.run; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"sklearn", "matplotlib", "nilearn"} & set(run.stdout.split()) == {"sklearn"}


def test_version():
    assert invoke("--version").output == f"structsparse {version('structsparse')}\n"


def test_the_summary_is_shown_and_users_text_stays_text(tmp_path):
    table, volumes = simulate({"@a": (10, 10), "b": (10, 10)})
    write(tmp_path, table.replace({"case": "[/bold]:smile:", "control": "=1+1\x1b[2J"}), volumes)
    run = invoke(*study_arguments(tmp_path, positive="[/bold]:smile:"))
    assert run.exit_code == 0
    assert f"{pd.read_csv(tmp_path / 'out/summary.csv')['auc'][0]:.3f}" in run.stdout
    assert "Positive class '[/bold]:smile:'" in run.stdout
    assert r"'=1+1\x1b[2J'" in run.stdout
    assert pd.read_csv(tmp_path / "out/predictions.csv")["fold"][0] == "'@a"
    assert invoke("study", "--config", tmp_path / "out/study.toml", "--out", tmp_path / "again").exit_code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": "[red]dx"}, "no column '[red]dx'"),
        ({"mask": "absent.nii"}, "absent.nii. Check its folder"),
        ({"config": "sample.csv"}, "There is no file sample.csv. Did you mean samples.csv?"),
        ({"config": "samples.csv"}, "Cannot read samples.csv as TOML"),
        ({"out": "samples.csv"}, "is a file"),
        ({"grid": "big"}, "choose from default, paper"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failure(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, *simulate({"a": (5, 5), "b": (5, 5)}))
    run = invoke(*study_arguments(tmp_path, **change))
    assert run.exit_code == 1
    (line,) = run.stderr.strip().splitlines()
    assert message in line


def test_repeated_lists_are_joined_and_absent_ones_leave_the_config_alone(tmp_path):
    table, volumes = simulate({"a": (10, 10), "b": (10, 10)})
    write(tmp_path, table.assign(age=table.index % 7, dose=table.index % 3, sex=table.index % 2), volumes)
    first = invoke(*study_arguments(tmp_path, covariates="age,sex"), "--covariates", "dose", "--models", "enet")
    again = invoke("study", "--config", tmp_path / "out/study.toml", "--out", tmp_path / "again")
    for run, folder in [(first, "out"), (again, "again")]:
        assert "Covariates regressed out: 'age', 'sex', 'dose'." in run.stdout
        assert pd.read_csv(tmp_path / folder / "summary.csv")["model"].tolist() == ["svm", "enet"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study", "s.csv", "--tagret", "dx"], "--target"),
        (["study", "s.csv", "--seed", "one"], "'--seed'"),
        (["study", "s.csv", "--[red]\x1b[2J"], r"--[red]\x1b[2J"),
        (["study", "s.csv", "--site"], "requires an argument"),
        (["study", "s.csv", "--features", "a.csv", "b.csv"], "Repeat the option"),
        (["study", "s.csv"], "Give --out"),
        (["stduy"], "No such command"),
        (["--nope"], "--help"),
    ],
)
def test_a_mistyped_command_gets_one_plain_line(arguments, message):
    run = invoke(*arguments)
    assert run.exit_code != 0
    (line,) = run.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line


def test_a_mistake_found_after_reading_the_images_still_gets_one_line(tmp_path):
    write(tmp_path, *simulate({"a": (5, 5), "b": (2, 5)}))
    (line,) = invoke(*study_arguments(tmp_path)).stderr.strip().splitlines()
    assert "has 2 subjects" in line


def test_a_dry_run_needs_no_folder_and_flags_in_a_config_survive(tmp_path):
    write(tmp_path, *simulate({"a": (5, 5), "b": (5, 5), "c": (5, 5)}))
    config = tmp_path / "mine.toml"
    config.write_text('samples = "samples.csv"\nimages = "image"\ntarget = "group"\nsite = "site"\nsubsets = true')
    run = invoke("study", "--config", config, "--models", "svm", "--bootstraps", "10", "--dry-run")
    assert "Fits: 150 (nested validation 104, disjoint sites 6, bootstraps 40)." in run.stdout
    assert "Memory: about" in run.stdout


def test_a_label_that_the_terminal_cannot_encode_is_escaped(tmp_path):
    table, volumes = simulate({"a": (5, 5), "b": (5, 5)})
    write(tmp_path, table.replace({"case": "患者"}), volumes)
    run = CliRunner(charset="cp1252").invoke(app, [*map(str, study_arguments(tmp_path)), "--dry-run"])
    assert r"Positive class '\u60a3\u8005'" in run.stdout

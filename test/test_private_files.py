"""Files with patient data are for their owner alone, leave no drafts behind, and never replace a person's work."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dragon_baseline import drafts
from dragon_baseline.cli import app
from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.tables.writing import check_destination, write_rows


@pytest.fixture(autouse=True)
def open_to_all_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def dragon(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def table():
    rows = [[f"p{n}", f"Report {n}: {'a cyst' if n % 2 else 'nothing'} is seen.", n % 2] for n in range(40)]
    write_rows(Path("table.csv"), ["patient", "text", "cyst"], rows)


def test_what_holds_reports_or_answers_is_private_and_edits_are_kept(table, tmp_path):
    dragon("fit table.csv model --text text --label cyst --learners sparse --html fit.html")
    dragon("import table.csv suite --text text --label cyst")
    predict = "predict model table.csv answers.csv --html answers.html"
    for command in (predict, predict, "validate model table.csv --json figures.json", "predict model table.csv a.xlsx"):
        assert dragon(command).exit_code == 0
    files = ["fit.html", "answers.csv", "answers.html", "a.xlsx", "figures.json", "suite/ground-truth/keys/cyst.json"]
    assert {mode(name) for name in files} == {0o600}
    assert {mode(name) for name in ("model", "suite", "suite/input", "suite/ground-truth")} == {0o700}
    job = tmp_path / "suite/input/cyst-fold0"
    assert (mode(job), {mode(file) for file in job.iterdir()}) == (0o755, {0o644})  # for a container's user

    edited = (tmp_path / "answers.csv").read_text() + "checked\n"
    (tmp_path / "answers.csv").write_text(edited)
    with pytest.raises(InputError, match=r"answers\.csv: it was changed since"):
        dragon(predict)
    assert (tmp_path / "answers.csv").read_text() == edited
    assert dragon(f"{predict} --overwrite").exit_code == 0
    assert "checked" not in (tmp_path / "answers.csv").read_text()


def test_extract_refuses_a_file_that_it_did_not_write_before_it_loads_a_model(table, tmp_path):
    (tmp_path / "mine.csv").write_text("my own work")
    with pytest.raises(InputError, match="pass --overwrite"):
        dragon("extract table.csv mine.csv --text text --schema stroke-ct --llm no/such-model")


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_edit_while_the_command_runs_is_kept(tmp_path, overwrite):
    check_destination(result := tmp_path / "result.csv", [], overwrite=overwrite)
    result.write_text("typed meanwhile")
    with pytest.raises(InputError, match="changed while this command ran"):
        write_rows(result, ["id"], [[1]])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["typed meanwhile"]


def test_a_file_that_was_made_private_stays_so_when_it_is_replaced(tmp_path):
    write_json(path := tmp_path / "run.json", {})
    assert mode(path) == 0o644
    path.chmod(0o600)
    write_json(path, {})
    assert mode(path) == 0o600


KILLED = """
import os, pathlib
from dragon_baseline.tables.writing import write_rows
rows = (["A report"] if n < 2 else os.kill(os.getpid(), 9) for n in range(3))
write_rows(pathlib.Path("result.xlsx"), ["text"], rows)
"""


@pytest.mark.slow
def test_the_next_command_removes_what_a_kill_left_and_nothing_else(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -9
    assert len(list(tmp_path.iterdir())) == 2
    others = [
        tmp_path / name for name in (".a.csv.0a1b2c3d-1.tmp", ".notes.tmp", ".old.csv.12.tmp", ".import-a1b2c3d4")
    ]
    for path in others:
        path.touch()
    for path in others[1:]:
        os.utime(path, (0, 0))
    with drafts.scratch_folder(tmp_path) as in_use:
        prepare_output(tmp_path)
        assert set(tmp_path.iterdir()) == {in_use, *others[:2]}


@pytest.mark.slow
def test_the_hubs_telemetry_is_off_in_any_process_of_the_kit():
    script = "import dragon_baseline, huggingface_hub.constants as hub; print(hub.HF_HUB_DISABLE_TELEMETRY)"
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "True\n"

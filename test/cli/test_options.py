"""What all commands share: the help, the settings on the command line, and how they print."""

import json
import tomllib
from pathlib import Path

import pytest
from suites import command, edit, small_suite, write_entry
from typer import Typer
from typer.main import get_command

from dragon_baseline.cli import app, options
from dragon_baseline.errors import InputError
from dragon_baseline.task.files import CONFIGURATION_FILE

GROUP = get_command(app)
FLAGS = {name: {flag for own in GROUP.commands[name].params for flag in own.opts} for name in GROUP.commands}
ESCAPE = "\x1b]0;title\x07\x1b[2J\x9b"


def settings_from(*arguments):
    seen, one = [], Typer()

    @one.command()
    @options.trains
    def train(flags: options.SettingFlags) -> None:
        seen.append(flags.load())

    one(list(map(str, arguments)), standalone_mode=False)
    return seen[0]


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    result = command("--version")
    assert (result.returncode, result.stdout) == (0, f"dragon-kit {project['version']}\n")


def test_the_help_puts_every_command_in_a_section():
    assert "Other commands" not in GROUP.sections(), "name the new command in SECTIONS, in cli/__init__.py"
    shown = command("--help").stdout
    assert all(f"\n  {name} " in shown for name in GROUP.commands)


def test_commands_that_take_settings_or_train_have_the_shared_flags():
    assert {name for name in FLAGS if "--settings" in FLAGS[name]} == {name for name in FLAGS if "--set" in FLAGS[name]}
    assert all({"--strict", "--debug", "--set"} <= FLAGS[name] for name in ("plan", "run", "benchmark", "fit"))


def test_set_takes_any_setting_and_beats_a_variable_and_the_file(tmp_path, monkeypatch):
    (tmp_path / "settings.toml").write_text("epochs = 1\nwindow = 64\nstrict = true")
    monkeypatch.setenv("DRAGON_EPOCHS", "2")
    assignments = ["epochs=3", "Max-Encoders = 2", "lora=false", "model=a,b", "llm=name=with=signs"]
    chosen = settings_from(
        "--settings", tmp_path / "settings.toml", "--debug", *(f"--set={own}" for own in assignments)
    )
    assert (chosen.epochs, chosen.max_encoders, chosen.lora, chosen.model) == (3, 2, False, ["a", "b"])
    assert (chosen.llm, chosen.window, chosen.strict, chosen.debug) == ("name=with=signs", 64, True, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--set epoch=3", "no setting 'epoch'. Did you mean epochs"),
        ("--set epochs", "--set epochs=VALUE"),
        ("--set epochs=many", "setting 'epochs'"),
        ("--set epochs=1 --set epochs=2", "given twice"),
        ("--time-limit 60 --set time_limit=90", "given twice"),
    ],
)
def test_a_wrong_assignment_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        settings_from(*arguments.split())


@pytest.mark.parametrize(
    "line",
    [
        "fit t.csv model --text a --label b --id patient --id date",
        "predict model t.csv out.csv --id=patient --id=date",
        "extract t.csv out.csv --schema stroke-ct --text a --id patient --id date",
        "evaluate t.csv out.csv --schema stroke-ct --id patient --id date",
        "import t.csv suite --text a --label b --group patient --group hospital",
    ],
)
def test_an_option_for_one_column_cannot_repeat(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(*line.split())
    assert result.returncode == 2
    assert "is given 2 times, but takes one column" in result.stderr


def test_another_repeated_option_and_a_misspelt_variable_get_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGON_TIMELIMIT", "60")
    result = command("synth", tmp_path, "--cases", 10, "--cases", 20, "--tasks", "knees", "--tasks", "effusion")
    assert result.returncode == 0
    repeated, misspelt = result.stderr.splitlines()
    assert repeated == "Warning: --cases is given 2 times, and only the last one counts."
    assert "Did you mean DRAGON_TIME_LIMIT?" in misspelt


def test_escape_codes_in_names_and_labels_stay_text(tmp_path):
    suite = small_suite(tmp_path / "suite", [f"a{ESCAPE}", "b"])
    entry = write_entry(suite, tmp_path / "entry", lambda number, job: number)
    shown = [command(name, suite.folder, entry).stdout for name in ("score", "compare", "check-predictions")]

    job, label = suite.folder / "input/b-fold0", "single_label_multi_class_classification_target"
    edit(job / CONFIGURATION_FILE, lambda task: task.update(label_name=label))
    for split in job.glob("*-dataset.json"):
        edit(split, lambda cases: [case.update({label: ESCAPE * (n % 2) + "x"}) for n, case in enumerate(cases)])
    shown.append(command("check", job).stdout)
    assert all("\\x1b[2J" in text and not set(text) & set("\x1b\x07\x9b") for text in shown)


@pytest.mark.slow
def test_a_plan_can_be_made_for_a_described_card(tmp_path, small_model):
    job = small_suite(tmp_path, ["a"]).folder / "input/a-fold0"
    result = command("plan", job, "--hardware", "a10g", "--model", small_model)
    encoder = json.loads(result.stdout)["learners"]["encoder"]["encoder-1"]
    assert (encoder["hardware"]["name"], encoder["recipe"]["precision"]) == ("A described A10G", "bf16")

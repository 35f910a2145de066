"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings, TaskSettings, load_task_settings
from dragon_baseline.task.labels import Metric

JobFolder = Annotated[Path, Argument(metavar="JOB", help="Folder with the four input files.")]
SuiteFolder = Annotated[Path, Argument(metavar="SUITE", help="Folder with input/ and ground-truth/.")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="The time for each job, from start to exit.  [default: 900]")
]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="Encoder, by Hugging Face name or folder. Can repeat.")
]
Learners = Annotated[
    str | None,
    Option(metavar="NAMES", help="Which learners run, with commas.  [default: sparse,encoder, and prompt with --llm]"),
]
Llm = Annotated[
    str | None, Option(metavar="NAME", help="Language model to prompt: a Hugging Face name, a folder, or the server's.")
]
LlmUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server. Its key is read from DRAGON_LLM_KEY.")
]
Guideline = Annotated[
    Path | None, Option(metavar="FILE", help="Plain text that tells the language model how to label.")
]
MetricName = Annotated[
    Metric | None, Option("--metric", case_sensitive=False, help="What to choose by.  [default: the task's]")
]
Epsilon = Annotated[float | None, Option(help="The epsilon of the metric rsmape.")]
SettingsFile = Annotated[Path | None, Option("--settings", metavar="FILE", help="A TOML file of settings.")]
PlanFile = Annotated[
    Path | None, Option("--plan", metavar="FILE", help="Follow a run.json, or the output of `dragon plan`.")
]
Tasks = Annotated[
    list[str] | None, Option(metavar="NAMES", help="Only these tasks, by name or a unique part of it, with commas.")
]
Folds = Annotated[list[str] | None, Option(metavar="NUMBERS", help="Only these folds, such as 0,1.")]
TableSource = Annotated[
    str,
    Argument(
        metavar="TABLE",
        help="CSV, TSV, Excel, JSON Lines, Parquet, a folder of text, PDF, Word, RTF or HTML files, or hf:OWNER/NAME.",
    ),
]
IdColumn = Annotated[str | None, Option("--id", metavar="COL", help="Column that names each report.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of a text file that is not UTF-8, UTF-16 or cp1252.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook, if several fit or it is hidden.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files that someone has changed, or that the kit did not write.")
]
HtmlFile = Annotated[Path | None, Option("--html", metavar="FILE", help="Also write a page to look at.")]


Strict = Annotated[bool | None, Option("--strict", help="End with an error if a learner is lost.")]
Debug = Annotated[bool | None, Option("--debug", help="Show full tracebacks. They may hold report text.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any setting, such as epochs=3. Can repeat.")
]

Command = Callable[..., None]
# The settings that have a flag of their own.
SETTING_OPTIONS = {
    "time_limit": TimeLimit,
    "model": Models,
    "learners": Learners,
    "metric": MetricName,
    "epsilon": Epsilon,
    "llm": Llm,
    "llm_url": LlmUrl,
    "guideline": Guideline,
    "strict": Strict,
    "debug": Debug,
}


@dataclass(frozen=True)
class SettingFlags:
    """What the command line says about the settings."""

    file: Path | None
    values: dict[str, Any]  # only those that were given

    def load(self, **own_flags: Any) -> Settings:
        return self.load_by_task(**own_flags).general

    def load_by_task(self, **own_flags: Any) -> TaskSettings:
        """A command passes the settings for which it has flags of its own. None means not given."""
        given = {name: value for name, value in own_flags.items() if value is not None}
        return load_task_settings(self.file, **(self.values | given))


def with_assignments(flags: dict[str, Any], assignments: list[str]) -> dict[str, Any]:
    """Add the values of `--set`. They stay text, which the settings read as they read a variable."""
    values = dict(flags)
    for assignment in assignments:
        name, sign, value = (part.strip() for part in assignment.partition("="))
        name = name.lower().replace("-", "_")
        if name not in Settings.model_fields:
            close = "".join(f" Did you mean {own}?" for own in get_close_matches(name, Settings.model_fields, n=1))
            raise InputError(f"--set: there is no setting {name!r}.{close or ' docs/settings.md lists them.'}")
        if not sign:
            raise InputError(f"--set {name} needs a value: --set {name}=VALUE")
        if name in values:
            raise InputError(f"The setting {name} is given twice; give it once, with commas in a list")
        values[name] = value
    return values


def takes_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--settings`, `--set` and a flag for each named setting. It gets `flags: SettingFlags`."""
    added = {name: SETTING_OPTIONS[name] for name in names} | {"settings": SettingsFile, "assignments": Assignments}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {name: value for name in added if (value := arguments.pop(name)) is not None}
            file, assignments = given.pop("settings", None), given.pop("assignments", [])
            command(flags=SettingFlags(file, with_assignments(given, assignments)), **arguments)

        # Typer makes the options from the signature.
        parameters = [own for own in inspect.signature(command).parameters.values() if own.name != "flags"]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters += [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in added.items()]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


trains = takes_settings(*SETTING_OPTIONS)


def listed(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]


def listed_folds(values: list[str] | None) -> list[int]:
    if not all(item.isdecimal() for item in listed(values)):
        raise InputError("--folds takes whole numbers, such as 0,1,2")
    return [int(item) for item in listed(values)]

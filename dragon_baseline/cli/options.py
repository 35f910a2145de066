"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings, load_settings
from dragon_baseline.task.labels import Metric

JobFolder = Annotated[Path, Argument(metavar="JOB", help="Folder with the four input files.")]
SuiteFolder = Annotated[Path, Argument(metavar="SUITE", help="Folder with input/ and ground-truth/.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="For each job, from start to exit.  [default: 900]")]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="Encoder, by Hugging Face name or folder. Can repeat.")
]
Learners = Annotated[
    str | None, Option(metavar="NAMES", help="With commas.  [default: sparse,encoder, and prompt with --llm]")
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
MetricName = Annotated[Metric | None, Option("--metric", case_sensitive=False, help="What to choose by.")]
Epsilon = Annotated[float | None, Option(help="Of the metric rsmape.")]
SettingsFile = Annotated[Path | None, Option("--settings", metavar="FILE", help="Settings in TOML.")]
PlanFile = Annotated[
    Path | None, Option("--plan", metavar="FILE", help="Follow a run.json, or the output of `dragon plan`.")
]
Tasks = Annotated[
    list[str] | None, Option(metavar="NAMES", help="Names or unique parts of them, with commas. Can repeat.")
]
Folds = Annotated[list[str] | None, Option(metavar="NUMBERS", help="With commas. Can repeat.")]
TableSource = Annotated[
    str, Argument(metavar="TABLE", help="CSV, TSV, Excel, JSON Lines, Parquet, a folder of .txt, or hf:OWNER/NAME.")
]
IdColumn = Annotated[str | None, Option("--id", metavar="COL", help="Column that names each report.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file that is not UTF-8, UTF-16 or cp1252.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Of a workbook with several that fit.")]
HtmlFile = Annotated[Path | None, Option("--html", metavar="FILE", help="Also write a page to look at.")]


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
}


@dataclass(frozen=True)
class SettingFlags:
    """What the command line says about the settings."""

    file: Path | None
    values: dict[str, Any]  # only those that were given

    def load(self, **own_flags: Any) -> Settings:
        """A command passes the settings for which it has flags of its own. None means not given."""
        given = {name: value for name, value in own_flags.items() if value is not None}
        return load_settings(self.file, **(self.values | given))


def takes_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--settings` and a flag for each named setting. It gets them all as `flags: SettingFlags`."""
    added = {name: SETTING_OPTIONS[name] for name in names} | {"settings": SettingsFile}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {name: value for name in added if (value := arguments.pop(name)) is not None}
            command(flags=SettingFlags(given.pop("settings", None), given), **arguments)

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

"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dragon_baseline.errors import InputError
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


def listed(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]


def listed_folds(values: list[str] | None) -> list[int]:
    if not all(item.isdecimal() for item in listed(values)):
        raise InputError("--folds takes whole numbers, such as 0,1,2")
    return [int(item) for item in listed(values)]

"""Everything that a user can set. What is left unset, the planner chooses."""

import difflib
import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit, urlunsplit

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import Metric
from dragon_baseline.task.table import task_table

Names = Annotated[list[str], NoDecode]
Precision = Literal["fp32", "fp16", "bf16"]
# These variables are read too, but are no settings.
OTHER_VARIABLES = ("DRAGON_SETTINGS", "DRAGON_LLM_KEY")
REMOVED = {"frozen_layers"}  # which stored files and plans may still name


class Settings(BaseSettings):
    """The text under each setting becomes its entry in `docs/settings.md`."""

    model_config = SettingsConfigDict(
        env_prefix="DRAGON_",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    format_version: int = Field(default=1, ge=1, le=1)
    """The version of the settings file's format."""
    time_limit: float = Field(default=900, ge=5, le=30 * 24 * 3600)
    """Seconds for a job, from the start of the process to its exit."""
    learners: Names = Field(default=["sparse", "encoder"], min_length=1)
    """Which learners run. Unless you name them, `prompt` joins these two when there is a language model."""
    model: Names = []
    """The encoders, each a Hugging Face `name`, `name@revision` or a folder. By default one that suits the hardware."""
    model_folders: Names = []
    """Folders in which to look for a model's name before asking the Hugging Face Hub."""
    metric: Metric | None = None
    """What to choose by. By default the task's own metric."""
    epsilon: float | None = Field(default=None, gt=0)
    """The epsilon of the metric `rsmape`. By default the task's own."""
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    """The seed of all random choices. By default the job's `jobid`."""
    strict: bool = False
    """End with an error if a learner is lost or crashes, where otherwise the other learners would answer."""
    debug: bool = False
    """Show the learners' full tracebacks and output. These may hold report text."""
    drop_bad_cases: bool = False
    """Drop and count bad training and validation cases, and do not stop. The image sets this."""
    drop_bad_models: bool = False
    """Go on without a model that cannot be loaded, and answer even if no candidate finishes. The image sets this."""

    device: Literal["cuda", "mps", "cpu"] | None = None
    """By default the first of `cuda`, `mps` and `cpu` that works. A device that you name must be there."""
    precision: Precision | None = None
    """By default `bf16` from CUDA capability 8.0 and `fp16` from 7.0. A CPU encoder uses `bf16` if that is faster."""
    threads: int | None = Field(default=None, ge=1)
    """By default the cores that the container may use, up to 16."""
    described_hardware: Literal["T4", "A10G"] | None = None
    """Make `dragon plan` plan for this card, at its assumed speed, and not for this machine."""

    probe: bool = True
    """First train heads on the frozen encoder. They are a candidate, and fine-tuning starts from one of them."""
    max_encoders: int = Field(default=5, ge=1)
    """The most encoders to fine-tune while time is spare."""
    epochs: float | None = Field(default=None, gt=0)
    """By default 5, or more for a very small split. If you set it, there is no early stopping."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The encoder's peak rate. By default one that suits its size."""
    weight_decay: float = Field(default=0.01, ge=0)
    """AdamW's weight decay in fine-tuning. Biases and norms get none."""
    warmup_ratio: float = Field(default=0.08, ge=0, lt=1)
    """The share of the schedule over which the rate rises."""
    batch_size: int | None = Field(default=None, ge=1)
    """Cases in an update, or windows in a tagging task. By default 8, or down to 4 for more updates."""
    windows_per_pass: int | None = Field(default=None, ge=1)
    """Windows in one forward pass. It changes memory and speed, not the result. By default what memory allows."""
    window: int | None = Field(default=None, ge=16)
    """Tokens that the encoder reads at a time. By default 512, or fewer if that saves needed time."""
    overlap: bool = True
    """Windows share an eighth of their tokens, up to 64."""
    layers: int | None = Field(default=None, ge=1)
    """Use only this many of the lower layers. By default all, unless the training cases are few or time is short."""
    focus: bool = True
    """When time is short, let the encoder skip the passages that matter least."""
    plain_fine_tuning: bool | None = None
    """Fine-tune with a new head and no added embeddings. By default only after an encoder failed to learn."""
    lora: bool | None = None
    """Train adapters of rank 16 and not all weights. By default only when memory is short."""
    gradient_checkpointing: bool | None = None
    """Train more slowly in less memory. By default only when memory is short."""
    cuda_graphs: bool | None = None
    """Replay the steps of a BERT or RoBERTa from CUDA graphs. By default only on an A100, H100 or B200."""
    checkpoint: Literal["best", "loss", "score", "last"] = "best"
    """Which checkpoint to keep: `best` by validation score and loss together, `score`, `loss` or `last`."""

    llm: str | None = None
    """A language model: a Hugging Face `name`, `name@revision` or a folder. With `llm_url`, its name on that server."""
    llm_url: str | None = None
    """An OpenAI-compatible server. Its key goes in the variable `DRAGON_LLM_KEY`, which is not a setting."""
    llm_context: int | None = Field(default=None, ge=128)
    """Tokens of prompt and reply together. By default the model's own context, up to 8,192."""
    llm_4bit: bool | None = None
    """Load the weights in 4 bits, with the `4bit` extra. By default only if they would not fit the GPU otherwise."""
    llm_concurrency: int = Field(default=4, ge=1, le=64)
    """Requests to a server at a time."""
    llm_timeout: float = Field(default=120, gt=0)
    """Seconds for one request to a server."""
    guideline: str | None = None
    """A text file of up to 1 MB that tells the language model how to label. It is looked for in `model_folders` too."""
    guideline_folder: str | None = None
    """A folder with `<task name>.txt` for each task that has a guideline."""
    examples: int | None = Field(default=None, ge=0, le=256)
    """Examples in a prompt, as far as they fit. By default chosen on validation."""
    llm_tuning: bool = True
    """Also fine-tune the language model with LoRA, if time is left."""

    retrieval_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """Finds each field's passages, for `extract` without `llm`."""
    inference_model: str = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
    """Tells whether a passage bears out an answer, for `extract` without `llm`."""
    reading_model: str | None = None
    """Answers a question about a few passages, as a third reader of `extract`. Try google/flan-t5-large."""

    @property
    def has_language_model(self) -> bool:
        return bool(self.llm or self.llm_url)

    @property
    def taking_part(self) -> list[str]:
        """Unless the learners are named, prompting joins them when it has a model."""
        joins = self.has_language_model and "learners" not in self.model_fields_set
        return [*self.learners, "prompt"] if joins else self.learners

    @field_validator("llm_url")
    @classmethod
    def _check_url(cls, value: str | None) -> str | None:
        if not value:
            return None
        parts = urlsplit(value.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it must look like http://localhost:8080/v1")
        if parts.username or parts.password or parts.query:  # the URL goes into logs and run.json
            raise ValueError("it must hold no key or password; put that in the variable DRAGON_LLM_KEY")
        return urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"))

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in stored.items() if name not in REMOVED}

    @field_validator("guideline", "guideline_folder", mode="before")
    @classmethod
    def _spell_path(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value

    @field_validator("learners", "model", "model_folders", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value

    @field_validator("learners", "metric", "device", "precision", "checkpoint", mode="before")
    @classmethod
    def _ignore_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


@dataclass(frozen=True)
class TaskSettings:
    """The settings for every task: its own if the file has a table `[tasks.NAME]`, and else the general ones."""

    general: Settings
    by_task: dict[str, Settings] = field(default_factory=dict)
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)  # as they stand in the file

    def for_task(self, name: str | None) -> Settings:
        return self.general if name is None else self.by_task.get(name, self.general)

    def check_names(self, in_suite: Collection[str] = ()) -> None:
        """Where all tasks are known, a table for any other is a typo."""
        known = [*in_suite, *task_table()]
        for name in self.tables:
            if name not in known:
                where = "the suite or of DRAGON" if in_suite else "DRAGON"
                hint = "".join(f" Did you mean {close}?" for close in _alike(name, known))
                raise InputError(f"The settings have [tasks.{name}], but that is no task of {where}.{hint}")

    def likely_typos(self, task: str) -> list[str]:
        """One job cannot know which other tasks there are, so it only warns of a name that is much like its own."""
        unknown = [] if task in self.tables else [name for name in self.tables if name not in task_table()]
        meant = [name for name in unknown if _alike(name, [task, *task_table()]) == [task]]
        return [f"The settings in [tasks.{name}] are not used, as this task is named {task}." for name in meant]


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """The general settings, for work that is no task's."""
    return load_task_settings(file, **flags).general


def load_task_settings(file: Path | None = None, **flags: Any) -> TaskSettings:
    """A flag beats a `DRAGON_*` variable, which beats a task's table, which beats the rest of the file.

    `DRAGON_SETTINGS` can name the file.
    """
    if file is None and os.environ.get("DRAGON_SETTINGS"):
        file = Path(os.environ["DRAGON_SETTINGS"])
    stored, tables = _read_file(file) if file else ({}, {})
    variables = EnvSettingsSource(Settings)()
    given = {name: value for name, value in flags.items() if value is not None}

    def merge(table: dict[str, Any], place: str) -> Settings:
        try:
            return Settings(**{**stored, **table, **variables, **given})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            source = "" if name in given else f"DRAGON_{name.upper()}: " if name in variables else f"{place}: "
            raise InputError(f"{source}setting {name!r}: {fault['msg']}") from None

    general = merge({}, str(file))
    return TaskSettings(general, {name: merge(own, f"{file}: [tasks.{name}]") for name, own in tables.items()}, tables)


def _read_file(file: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The general settings, and each task's table."""
    try:
        stored = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{file}: not valid TOML in UTF-8: {error}") from None
    tables = stored.pop("tasks", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{file}: the settings of a task go under a line [tasks.NAME], with the task's whole name")
    for place, table in {str(file): stored, **{f"{file}: [tasks.{name}]": own for name, own in tables.items()}}.items():
        if unknown := sorted(table.keys() - Settings.model_fields.keys() - REMOVED):
            raise InputError(f"{place}: unknown setting {unknown[0]!r}; there are {', '.join(Settings.model_fields)}")
    return stored, tables


def _alike(name: str, tasks: list[str]) -> list[str]:
    """The one task, if any, of whose name this is a part or a misspelling."""
    holding = [task for task in tasks if name.lower() in task.lower()]
    return holding[:1] or difflib.get_close_matches(name, tasks, n=1, cutoff=0.8)


def misspelt_variables() -> list[str]:
    """A message for each `DRAGON_*` variable that nothing reads."""
    known = [*OTHER_VARIABLES, *(f"DRAGON_{name.upper()}" for name in Settings.model_fields)]
    unknown = [name for name in os.environ if name.upper().startswith("DRAGON_") and name.upper() not in known]
    return [
        f"The variable {name} is no setting, and is ignored."
        + "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, n=1, cutoff=0.8))
        for name in sorted(unknown)
    ]

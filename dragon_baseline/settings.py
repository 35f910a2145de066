"""Everything that a user can set. What is left unset, the planner chooses."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit, urlunsplit

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import Metric

Names = Annotated[list[str], NoDecode]
Precision = Literal["fp32", "fp16", "bf16"]


class Settings(BaseSettings):
    """`docs/settings.md` explains each of these."""

    model_config = SettingsConfigDict(
        env_prefix="DRAGON_", env_ignore_empty=True, extra="forbid", frozen=True, allow_inf_nan=False
    )

    format_version: int = Field(default=1, ge=1, le=1)
    time_limit: float = Field(default=900, ge=5, le=30 * 24 * 3600)
    learners: Names = Field(default=["sparse", "encoder"], min_length=1)
    model: Names = []
    model_folders: Names = []
    metric: Metric | None = None
    epsilon: float | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    drop_bad_cases: bool = False

    device: Literal["cuda", "mps", "cpu"] | None = None
    precision: Precision | None = None
    threads: int | None = Field(default=None, ge=1)

    max_encoders: int = Field(default=5, ge=1)
    epochs: float | None = Field(default=None, gt=0)
    learning_rate: float | None = Field(default=None, gt=0)
    warmup_ratio: float = Field(default=0.08, ge=0, lt=1)
    batch_size: int | None = Field(default=None, ge=1)
    windows_per_pass: int | None = Field(default=None, ge=1)
    window: int | None = Field(default=None, ge=16)
    overlap: bool = True
    layers: int | None = Field(default=None, ge=1)
    frozen_layers: int | None = Field(default=None, ge=0)
    focus: bool = True
    lora: bool | None = None
    gradient_checkpointing: bool | None = None
    checkpoint: Literal["best", "loss", "score", "last"] = "best"

    llm: str | None = None
    llm_url: str | None = None
    llm_context: int | None = Field(default=None, ge=128)
    llm_4bit: bool | None = None
    llm_concurrency: int = Field(default=4, ge=1, le=64)
    llm_timeout: float = Field(default=120, gt=0)
    guideline: str | None = None
    guideline_folder: str | None = None
    examples: int | None = Field(default=None, ge=0, le=256)
    llm_tuning: bool = True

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


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """A flag beats a `DRAGON_*` variable, which beats the file. `DRAGON_SETTINGS` can name the file."""
    if file is None and os.environ.get("DRAGON_SETTINGS"):
        file = Path(os.environ["DRAGON_SETTINGS"])
    stored = _read_file(file) if file else {}
    variables = EnvSettingsSource(Settings)()
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**{**stored, **variables, **given})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        source = "" if name in given else f"DRAGON_{name.upper()}: " if name in variables else f"{file}: "
        raise InputError(f"{source}setting {name!r}: {fault['msg']}") from None


def _read_file(file: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{file}: not valid TOML in UTF-8: {error}") from None
    if unknown := sorted(stored.keys() - Settings.model_fields.keys()):
        raise InputError(f"{file}: unknown setting {unknown[0]!r}; there are {', '.join(Settings.model_fields)}")
    return stored

"""The plan of a run: what `dragon plan` prints, `run.json` records and `--plan` follows."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import LabelType, Scoring
from dragon_baseline.task.sampling import Size

# A learner's own account of how it makes one candidate.
CandidatePlan = dict[str, Any]
Part = TypeVar("Part", bound=BaseModel)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: Literal[1] = 1
    task: str
    label_type: LabelType
    scoring: Scoring
    seed: int
    data: dict[str, Size]
    text_version: int = 1  # of the word lists and features
    validation_cases: int  # how many of them are used
    settings: dict[str, Any]  # those that the user set
    learners: dict[str, dict[str, CandidatePlan]] = {}  # learner, then candidate
    carried_out: bool = False
    warnings: list[str] = []  # from planning; a run lists its own in `run.json`

    def settings_with(self, given: Settings) -> Settings:
        """The plan's settings, except for those that the user sets now."""
        return parse(Settings, {**self.settings, **given.model_dump(exclude_unset=True)})


def read_plan(path: Path) -> Plan:
    """Read a `run.json`, or the output of `dragon plan`."""
    content = read_json(path)
    return parse(Plan, content.get("plan", content) if isinstance(content, dict) else content)


def parse(part: type[Part], content: object) -> Part:
    """Check a part of a plan, which the user may have edited."""
    try:
        return part.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"The plan cannot be followed: {place}: {fault['msg']}") from None

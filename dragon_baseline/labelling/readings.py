"""What a reader gives for one report: a saved reading, or a draft of one."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, NamedTuple

from pydantic import BaseModel, StringConstraints

from dragon_baseline.labelling.values import Values

Note = Annotated[str, StringConstraints(max_length=5_000)]


class Step(StrEnum):
    """Where an answer was given."""

    TABLE = "table"
    LABEL = "label"
    CHECK = "check"
    SECOND = "second"  # a blind second reading, which leaves the report's own answer as it is
    SETTLE = "settle"


class Entered(StrEnum):
    TYPED = "typed"
    ACCEPTED = "accepted"  # the reader took the model's suggestion
    TABLE = "table"


class Credit(NamedTuple):
    """Who gave one field its value, and how. Format 1 did not record how."""

    reader: str
    entered: Entered | None


@dataclass(frozen=True, slots=True)
class Reading:
    """One reader's answers to the fields of one report, with those of earlier readers that were left as they were."""

    report: int
    reader: str
    step: Step
    values: Values = field(default_factory=dict)
    unsure: bool = False
    skipped: bool = False
    note: str = ""
    previous: int = 0  # the report's own answer at that moment, or 0
    accepted: list[str] | None = field(default_factory=list)  # the fields whose suggestion was taken
    time: str = field(default="", compare=False)
    id: int = field(default=0, compare=False)
    credits: dict[str, Credit] = field(default_factory=dict, compare=False)  # by field; follows from the history

    @property
    def readers(self) -> list[str]:
        """Those who gave its answers. Whoever skipped it is only named if there are none."""
        return list(dict.fromkeys(credit.reader for credit in self.credits.values())) or [self.reader]

    def credit(self, name: str, earlier: "Reading | None") -> Credit:
        """A value stays with whoever first gave it."""
        if earlier and name in earlier.values and earlier.values[name] == self.values[name]:
            return earlier.credits[name]
        if self.step is Step.TABLE or self.accepted is None:
            return Credit(self.reader, Entered.TABLE if self.step is Step.TABLE else None)
        return Credit(self.reader, Entered.ACCEPTED if name in self.accepted else Entered.TYPED)


class Draft(BaseModel):
    """What a reader has done on a report and not yet saved."""

    values: Values = {}
    accepted: list[str] = []
    typed: dict[str, Note] = {}  # by field: text in its box that is no value yet
    unsure: bool = False
    note: Note = ""
    previous: int = 0

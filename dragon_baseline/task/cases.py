"""A job: one fold of one task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dragon_baseline.task.labels import Label, LabelType


@dataclass(frozen=True, slots=True)
class Case:
    uid: str
    parts: Sequence[str]  # the words in a tagging task, otherwise one whole text or more
    label: Label = None
    position: int = 0  # in its file
    patient: int | None = None  # known where the model is saved, which must not keep one patient's words

    @property
    def characters(self) -> int:
        return sum(map(len, self.parts)) + len(self.parts)


@dataclass(frozen=True)
class Wording:
    """What a user calls one slot of a label."""

    names: tuple[str, ...] = ()
    description: str = ""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    name: str
    jobid: int
    input_name: str
    label_type: LabelType
    slot_names: tuple[str, ...] = ()
    wordings: tuple[Wording, ...] = ()


@dataclass(frozen=True)
class Job:
    task: Task
    train: list[Case]
    validation: list[Case]
    test: list[Case]
    warnings: list[str] = field(default_factory=list)


def labels_of(cases: Sequence[Case]) -> list[Label]:
    return [case.label for case in cases]


def patients_of(cases: Sequence[Case]) -> list[int | None]:
    return [case.patient for case in cases]


def count_characters(cases: Sequence[Case]) -> int:
    return sum(case.characters for case in cases)


def in_chunks(cases: Sequence[Case], characters: int) -> Iterator[list[Case]]:
    """Yield runs of cases with about that much text, so that memory does not grow with a split."""
    chunk: list[Case] = []
    size = 0
    for case in cases:
        chunk.append(case)
        size += case.characters
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk

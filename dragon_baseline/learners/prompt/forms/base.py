"""What the three forms have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import LanguageModel, Reply, Schema
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.report import Report

MOST_LISTED = 80  # A longer list of classes or types in a prompt costs more than it tells.
MOST_FAILURES = 8  # After so many prompts in a row without a reply, the candidate is given up.

Answers = list[Any]  # one for each case, as the model gave it
Calibration = dict[str, Any]


@dataclass(frozen=True)
class CaseWindow:
    """One window of a case, as it is put to the model."""

    case: int  # its position among the cases that are asked about
    piece: Report
    start: int  # of the window in the piece's text
    prompt: Prompt
    neighbours: Sequence[Label]  # the labels of the training cases, the most alike first


@dataclass
class ProblemTally:
    """What went wrong or was left out, to be reported."""

    counts: Counter[str] = field(default_factory=Counter)
    unanswered: set[str] = field(default_factory=set)  # uids
    failures_in_a_row: int = 0

    def note_reply(self, case: Case, problem: str | None) -> None:
        self.failures_in_a_row = self.failures_in_a_row + 1 if problem else 0
        if problem:
            self.counts[f"prompts got a fallback answer, because {problem}"] += 1
            self.unanswered.add(case.uid)
        if self.failures_in_a_row >= MOST_FAILURES:
            raise InputError(f"{MOST_FAILURES} prompts in a row got no answer, because {problem}")

    def remarks(self) -> list[str]:
        return [f"{count:,} {what}." for what, count in self.counts.items() if count]


class Form(ABC):
    kind: type[Target]
    default_description: str  # for a task that has none
    reply_tokens: int  # the most that a reply may take
    options_to_weigh = 0  # for each window; with none, the reply is generated
    speaks_for_itself = False  # whether the labels' own names say what is asked

    def __init__(self, target: Any, slot_names: Sequence[str], slots: int = 0) -> None:
        self.target = target
        self.slots = list(slot_names) if len(slot_names) == slots else [f"item {slot + 1}" for slot in range(slots)]

    @abstractmethod
    def rules(self) -> str:
        """What a reply looks like."""

    @abstractmethod
    def right_replies(self, piece: Report, label: Label) -> list[str]:
        """For a piece of a training case, the right reply to each of the prompts that `questions` gives."""

    @abstractmethod
    def ask(
        self, llm: LanguageModel, windows: Sequence[CaseWindow], cases: Sequence[Case], tally: ProblemTally
    ) -> Answers: ...

    @abstractmethod
    def probabilities(self, answers: Answers, cases: Sequence[Case], calibration: Calibration) -> Probabilities: ...

    def calibrate(self, answers: Answers, validator: Validator) -> Calibration:
        return {}

    def longest_reply(self, lengths: Iterable[int]) -> int:
        """The tokens that a reply may need, given the lengths of the right replies to some training cases."""
        return self.reply_tokens

    def pieces(self, report: Report) -> list[Report]:
        """The parts of a report that are asked about one by one, and that serve as examples."""
        return [report]

    def kinds(self, piece: Report, label: Label) -> Iterable[Hashable]:
        """What a piece is an example of. The examples in a prompt should show several kinds."""
        return ()

    def questions(self, prompt: Prompt) -> list[Prompt]:
        """The prompts that one window takes."""
        return [prompt]

    def reply(self, piece: Report, label: Label) -> str:
        return "\n".join(self.right_replies(piece, label))

    def generate(
        self,
        llm: LanguageModel,
        windows: Sequence[CaseWindow],
        schema: Schema,
        cases: Sequence[Case],
        tally: ProblemTally,
    ) -> list[tuple[CaseWindow, Reply]]:
        """The windows that got a reply, each with it."""
        replies = llm.generate([one.prompt for one in windows], schema, most_tokens=self.reply_tokens)
        for one, reply in zip(windows, replies, strict=True):
            tally.note_reply(cases[one.case], reply.problem)
            tally.counts["replies were closed at their length limit"] += reply.cut
        return [(one, reply) for one, reply in zip(windows, replies, strict=True) if not reply.problem]

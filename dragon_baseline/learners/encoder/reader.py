"""What is learned about a task's text before an encoder trains, and the examples that cases are turned into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Self, TypeVar

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.encoder.examples import AnyExample, Example
from dragon_baseline.learners.encoder.heads.base import Head
from dragon_baseline.learners.encoder.windows import Windower
from dragon_baseline.learners.focus import Focus
from dragon_baseline.log import logger
from dragon_baseline.task.cases import Case, count_characters, in_chunks
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.sampling import sample, split_off_outsized
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.options import Operation, choose_operations

Item = TypeVar("Item")
CHUNK_CHARACTERS = 300_000
SAMPLE_CHARACTERS = 2_000_000  # of the training split, to learn the focus and the operations from


@dataclass
class Prepared(Generic[AnyExample]):
    """Cases that are tokenised once and used many times."""

    cases: Sequence[Case]
    by_case: list[list[AnyExample]]
    words: int = 0
    words_read: int = 0
    cut_tokens: int = 0

    @property
    def examples(self) -> list[AnyExample]:
        return [example for examples in self.by_case for example in examples]

    @property
    def tokens(self) -> int:
        return sum(example.tokens for example in self.examples)

    @property
    def share_of_words_read(self) -> float:
        return round(self.words_read / self.words, 3) if self.words else 1.0

    def __add__(self, other: "Prepared") -> "Prepared":
        counts = self.words + other.words, self.words_read + other.words_read, self.cut_tokens + other.cut_tokens
        return Prepared([*self.cases, *other.cases], self.by_case + other.by_case, *counts)

    def by_cases(self, items: Iterable[Item]) -> list[list[Item]]:
        """Group what there is one of for each example."""
        remaining = iter(items)
        return [list(islice(remaining, len(own))) for own in self.by_case]

    def take(self, indices: np.ndarray) -> "Prepared":
        return Prepared([self.cases[index] for index in indices], [self.by_case[index] for index in indices])


@dataclass(frozen=True)
class Reader:
    target: Target
    layout: Layout
    operations: list[Operation]
    focus: Focus | None

    @classmethod
    def fit(cls, job: TrainingSetup, focus_words: int | None) -> Self:
        target = job.target
        needs_reports = focus_words or isinstance(target, Numbers)
        ordinary = split_off_outsized(job.train)[0]
        cases = sample(ordinary, characters=SAMPLE_CHARACTERS, seed=job.seed, fewest=20) if needs_reports else []
        reports = job.layout.reports(cases)
        operations = choose_operations(reports, target.encode(cases)) if isinstance(target, Numbers) else []
        focus = Focus.fit(target, cases, reports, operations, focus_words) if focus_words else None
        return cls(target, job.layout, operations, focus)

    def prepare(self, cases: Sequence[Case], windower: Windower, head: Head, *, labelled: bool = False) -> Prepared:
        prepared, focus = Prepared[Example](cases, []), self.focus
        for chunk in in_chunks(cases, CHUNK_CHARACTERS):
            reports = self.layout.reports(chunk)
            selections = [focus.choose(report) if focus else np.arange(len(report.words)) for report in reports]
            for case, report, reading in zip(chunk, reports, windower.read(reports, selections), strict=True):
                prepared.by_case.append(head.examples(case, report, reading, labelled=labelled))
                prepared.words += len(report.words)
                prepared.words_read += len(reading.words)
                prepared.cut_tokens += reading.cut_tokens
        return prepared

    def test_tokens(self, job: TrainingSetup, cases: Sequence[Case], tokens: int) -> float:
        """An estimate from the tokens of these cases. Test reports may be longer, but a focus reads as much of each."""
        by_cases = job.test_size.cases / len(cases)
        by_text = job.test_size.characters / max(count_characters(cases), 1)
        is_capped = self.focus and not self.target.label_type.is_tags
        return tokens * (by_cases if is_capped else max(by_cases, by_text))


def warn_of_skipped_text(name: str, share_of_words_read: float, cut_tokens: int) -> None:
    if share_of_words_read < 1:
        logger.warning(
            f"{name}: to save time it read {min(share_of_words_read, 0.99):.0%} of the words, "
            "in the passages that a linear model rated highest."
        )
    if cut_tokens:
        logger.warning(f"{name}: {cut_tokens} tokens were cut from pairs whose short part fills half a window.")

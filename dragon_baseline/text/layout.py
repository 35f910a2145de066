"""Learn how a task's cases are laid out, and turn cases into reports without their boilerplate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import Case, in_chunks
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.sampling import split_off_outsized
from dragon_baseline.task.spans import tagged_words
from dragon_baseline.text.lexicon import LANGUAGES, TEXT_VERSION, find_language
from dragon_baseline.text.report import Report

SAMPLE_CASES, SAMPLE_CHARACTERS = 200, 500_000
# Boilerplate has at least this many words, and stands in this share of at least this many reports.
FEWEST_WORDS, SHARE, FEWEST_REPORTS = 8, 0.98, 10


@dataclass(frozen=True)
class Layout:
    given_words: bool  # the input is a list of words
    body: int  # which of several texts is the report; the others are the question
    header: list[str]  # words that open every report
    repeated: list[str]  # passages that stand in every report
    version: int = 1  # of the word lists and features; the first models did not record it
    language: str = ""  # of most training reports, if it is one of `LANGUAGES`

    def __post_init__(self) -> None:
        if not 1 <= self.version <= TEXT_VERSION or self.language not in LANGUAGES:
            raise InputError(f"The model is from a newer release: it needs text version {self.version}")

    @classmethod
    def from_cases(cls, label_type: LabelType, train: Sequence[Case]) -> Self:
        train = split_off_outsized(train)[0]
        spread = train[:: max(len(train) // SAMPLE_CASES, 1)]
        sample = spread[: max(len(next(in_chunks(spread, SAMPLE_CHARACTERS))), FEWEST_REPORTS)]
        lengths: Counter[int] = Counter()
        for case in [] if label_type.is_tags else sample:
            lengths.update(dict(enumerate(map(len, case.parts))))
        layout = cls(label_type.is_tags, max(lengths, key=lengths.__getitem__, default=0), [], [], TEXT_VERSION)
        reports = layout.reports(sample)
        if len(sample) >= FEWEST_REPORTS:
            tagged = [tagged_words(case.label) if label_type.is_tags else set() for case in sample]
            layout = replace(layout, header=_find_header(reports, tagged))
            reports = list(map(layout._without_boilerplate, reports))
            layout = replace(layout, repeated=_find_repeated(reports, tagged))
        return replace(layout, language=find_language(word for report in reports for word in report.lower))

    def reports(self, cases: Sequence[Case]) -> list[Report]:
        return [self._without_boilerplate(self._whole(case)) for case in cases]

    def _whole(self, case: Case) -> Report:
        if self.given_words:
            return replace(Report.from_words(case.parts, self.version), usual_language=self.language)
        others = list(case.parts)
        body = others.pop(min(self.body, len(others) - 1)) if others else ""
        question = Report.from_text(" ".join(others), self.version)
        report = replace(Report.from_text(body, self.version), usual_language=self.language)
        return replace(report, question=question.words, other_texts=[question]) if question.words else report

    def _without_boilerplate(self, report: Report) -> Report:
        if self.header and report.words[: len(self.header)] == self.header:
            report = report.keep(range(len(self.header), len(report.words)))
        if self.repeated:
            repeated = set(self.repeated)
            report = report.keep([i for p in report.passages if _text(report, p) not in repeated for i in p])
        return report


def _find_header(reports: Sequence[Report], tagged: Sequence[set[int]]) -> list[str]:
    written = [report.words for report in reports if report.words]
    first_entity = min((min(words) for words in tagged if words), default=None)
    header: list[str] = []
    matching = written
    while len(written) >= FEWEST_REPORTS and len(header) != first_entity:
        position = len(header)
        following = Counter(words[position] for words in matching if len(words) > position).most_common(1)
        if not following or following[0][1] < SHARE * len(written):
            break
        header.append(following[0][0])
        matching = [words for words in matching if words[position : position + 1] == header[-1:]]
    return header if len(header) >= FEWEST_WORDS else []


def _find_repeated(reports: Sequence[Report], tagged: Sequence[set[int]]) -> list[str]:
    once_in: Counter[str] = Counter()
    telling: set[str] = set()
    for report, entity_words in zip(reports, tagged, strict=True):
        long_passages = [passage for passage in report.passages if len(passage) >= FEWEST_WORDS]
        # A sentence that occurs twice in a report is not boilerplate, as the task may be to count it.
        counts = Counter(_text(report, passage) for passage in long_passages)
        once_in.update(text for text, count in counts.items() if count == 1)
        telling.update(_text(report, p) for p in long_passages if entity_words.intersection(report.places[p]))
    return sorted(text for text, n in once_in.items() if n >= SHARE * len(reports) and text not in telling)


def _text(report: Report, passage: range) -> str:
    return " ".join(report.words[passage.start : passage.stop])

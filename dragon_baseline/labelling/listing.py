"""Lists of reports for the page: those that are done, and those that a search finds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

from dragon_baseline.labelling.checking import can_read_blind
from dragon_baseline.labelling.readings import Reading
from dragon_baseline.labelling.study import Study, StudyReport
from dragon_baseline.labelling.values import show
from dragon_baseline.tables.table import fold, in_either_encoding
from dragon_baseline.tables.writing import Cell

PAGE, SNIPPET = 50, 160


class Filter(StrEnum):
    DONE = "done"
    UNSURE = "unsure"
    SKIPPED = "skipped"
    NOTED = "noted"
    ALL = "all"


FILTERS: dict[Filter, Callable[[Reading], bool]] = {
    Filter.DONE: lambda answer: not answer.skipped,
    Filter.UNSURE: lambda answer: answer.unsure,
    Filter.SKIPPED: lambda answer: answer.skipped,
    Filter.NOTED: lambda answer: bool(answer.note),
}


@dataclass(frozen=True)
class Entry:
    id: int
    name: str
    snippet: tuple[str, str, str]  # before the match, the match, and after it
    readers: list[str]
    answer: Reading | None  # None too where it is hidden, so that the reader can still be its second reader
    spelled: dict[str, Cell]


def make_entry(study: Study, reader: str, report: StudyReport, span: tuple[int, int] = (0, 0)) -> Entry:
    text, (start, end), answer = report.text, span, study.answers.get(report.id)
    first = max(start - SNIPPET // 3, 0)
    snippet = "…" * bool(first) + text[first:start], text[start:end], text[end : end + SNIPPET]
    readers = answer.readers if answer else []
    if answer is None or can_read_blind(study, reader, report.id):
        return Entry(report.id, report.name, snippet, readers, None, {})
    fields = study.schema.fields if study.schema else {}
    spelled = {name: show(fields[name], value, text) for name, value in answer.values.items() if name in fields}
    return Entry(report.id, report.name, snippet, readers, answer, spelled)


def list_reports(
    study: Study, reader: str, which: Filter, query: str = "", offset: int = 0, *, reveal: bool = False
) -> tuple[list[Entry], bool]:
    """One page, and whether more follow. A search finds reports with all its words in their text, name or note."""
    words = fold(query).split()
    reports: Iterator[StudyReport] = study.reports()
    if which is not Filter.ALL:
        reports = (study.report(report) for report, answer in reversed(study.answers.items()) if FILTERS[which](answer))

    def matches(report: StudyReport) -> bool:
        answer = study.answers.get(report.id)
        whole = fold(f"{report.name}\n{report.text}\n{answer.note if answer else ''}") if words else ""
        return all(word in whole for word in words)

    found = list(islice(filter(matches, reports), offset, offset + PAGE + 1))
    if reveal:
        study.mark_seen(reader, (report.id for report in found[:PAGE] if report.id in study.answers))
    pattern = re.compile("|".join(map(in_either_encoding, query.split())), re.IGNORECASE)
    spans = (match.span() if (match := pattern.search(report.text)) else (0, 0) for report in found)
    return [make_entry(study, reader, *pair) for pair in zip(found[:PAGE], spans, strict=False)], len(found) > PAGE

"""A second reader: which reports that reader gets, how well the two agree, and what is left to settle."""

import zlib
from typing import NamedTuple

from dragon_baseline.labelling.scores import ReaderAgreement, measure_agreement
from dragon_baseline.labelling.study import Answer, Step, Study
from dragon_baseline.labelling.values import same
from dragon_baseline.tables.schema import Field
from dragon_baseline.tables.table import fold


class Difference(NamedTuple):
    first: Answer
    second: Answer
    fields: list[str]


def next_for_second_reader(study: Study, reader: str) -> int | None:
    """A random one of the reports that someone else has labelled, and this reader has never answered."""
    open_reports = [
        report
        for report, answer in study.answers.items()
        if answer.values and report not in study.second_answers and fold(answer.reader) != fold(reader)
    ]
    open_reports.sort(key=lambda report: zlib.crc32(f"{report} {study.about.id}".encode()))
    is_new = (r for r in open_reports if all(fold(answer.reader) != fold(reader) for answer in study.history(r)))
    return next(is_new, None)


def agreement(study: Study, fields: dict[str, Field]) -> dict[str, ReaderAgreement]:
    """Between the answers as they were at the second reading, so that settling differences does not raise it."""
    pairs = [
        (next(first for first in study.history(report) if first.id == second.previous).values, second.values)
        for report, second in study.second_answers.items()
    ]
    found = {}
    for name, field in fields.items():
        if both := [(first[name], second[name]) for first, second in pairs if name in first and name in second]:
            found[name] = measure_agreement(field.type, *zip(*both, strict=True))
    return found


def differences(study: Study, fields: dict[str, Field]) -> list[Difference]:
    """Those that nobody has settled."""
    found = []
    for report, second in study.second_answers.items():
        first = study.answers[report]
        shared = [name for name in fields if name in first.values and name in second.values]
        differing = [name for name in shared if not same(first.values[name], second.values[name])]
        if differing and not any(one.step is Step.SETTLE and one.id > second.id for one in study.history(report)):
            found.append(Difference(first, second, differing))
    return found

"""A second reader: which reports that reader gets, how well the two agree, and what is left to settle."""

import zlib
from typing import NamedTuple

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Field
from dragon_baseline.labelling.study import Reading, Step, Study
from dragon_baseline.scoring.figures import Agreement, agreement
from dragon_baseline.scoring.pairs import Pair, by_patient
from dragon_baseline.tables.table import fold


class Difference(NamedTuple):
    first: Reading
    second: Reading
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


def agreements(study: Study, fields: dict[str, Field]) -> dict[str, Agreement]:
    """Between the answers as they were at the second reading, so that settling differences does not raise it."""
    pairs = [
        (
            next(first for first in study.history(report) if first.id == second.previous).values,
            second.values,
            study.patient(report),
        )
        for report, second in study.second_answers.items()
    ]
    found = {}
    for name, field in fields.items():
        if both := [
            Pair(one[name], Answer(other[name]), patient)
            for one, other, patient in pairs
            if name in one and name in other
        ]:
            found[name] = agreement(field, *by_patient(both))
    return found


def differences(study: Study, fields: dict[str, Field]) -> list[Difference]:
    """Those that nobody has settled."""
    found = []
    for report, second in study.second_answers.items():
        first = study.answers[report]
        shared = [name for name in fields if name in first.values and name in second.values]
        differing = [name for name in shared if not fields[name].agree(first.values[name], second.values[name])]
        if differing and not any(one.step is Step.SETTLE and one.id > second.id for one in study.history(report)):
            found.append(Difference(first, second, differing))
    return found

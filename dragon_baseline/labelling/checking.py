"""A second reader: which reports that reader gets, how well the two agree, and what is left to settle."""

import zlib
from typing import NamedTuple

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Field
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
from dragon_baseline.scoring.figures import Agreement, agreement
from dragon_baseline.scoring.pairs import Pair, by_patient


class Difference(NamedTuple):
    first: Reading
    second: Reading
    fields: list[str]


def for_second_reader(study: Study, reader: str) -> list[int]:
    """In random order, the reports that others have labelled, and that this reader can still read blind."""
    open_reports = [report for report in study.answers if can_read_blind(study, reader, report)]
    return sorted(open_reports, key=lambda report: zlib.crc32(f"{report} {study.about.id}".encode()))


def can_read_blind(study: Study, reader: str, report: int) -> bool:
    """If so, no list may show this reader its answers."""
    answer = study.answers.get(report)
    return bool(answer and answer.values) and report not in study.second_answers and not study.has_seen(reader, report)


def agreements(study: Study, fields: dict[str, Field]) -> dict[str, Agreement]:
    """Between the answers as they were when each report was first read twice. No later change can raise it."""
    pairs = []
    for report in study.second_answers:
        history = study.history(report)
        second = next((own for own in history if own.step is Step.SECOND and own.values), None)
        if second and (first := next(own for own in history if own.id == second.previous)):
            pairs.append((first.values, second.values, study.patient(report)))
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

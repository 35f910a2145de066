"""Turn a result with a row for each report into one with a row for each patient."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from enum import StrEnum
from itertools import accumulate, chain
from statistics import fmean
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.schema import NOT_STATED
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Value
from dragon_baseline.task.target import list_names

LEAST_CHANCE = 1e-4
Priority = tuple[Any, ...]


class Rule(StrEnum):
    ANY = "any"
    LATEST = "latest"
    EARLIEST = "earliest"
    LARGEST = "largest"


MEANINGS = {
    Rule.ANY: "yes if their reports show it anywhere",
    Rule.LATEST: "from the latest report that states it",
    Rule.EARLIEST: "from the earliest report that states it",
    Rule.LARGEST: "the largest or highest in any report",
}


class PatientLabel(NamedTuple):
    name: str  # of its column in the result
    rule: Rule
    ranks: Sequence[str] = ()  # the classes from low to high, if they have an order; no comes before yes
    is_number: bool = False
    extras: Sequence[str] = ()  # columns that are copied from the report that decides
    confidence: str | None = None  # the one of those that is calibrated, which all reports then have a say in


class PatientReport(NamedTuple):
    patient: str
    id: Value
    date: datetime | None
    cells: Mapping[str, Value]  # its row of the result


def choose_rules(labels: Sequence[PatientLabel], given: Sequence[str], *, has_dates: bool) -> list[PatientLabel]:
    """Apply the user's `NAME=RULE` pairs to labels that come with their default rules, and state the outcome."""
    chosen = {fold(label.name): label for label in labels}
    for pair in given:
        name, _, rule = map(fold, pair.rpartition("="))
        if rule not in list(Rule) or not name:
            raise InputError(f"--rule {pair!r}: write LABEL=RULE, with one of {', '.join(Rule)}")
        if name not in chosen:
            raise InputError(f"--rule {pair!r}: the labels are {list_names([label.name for label in labels])}")
        chosen[name] = chosen[name]._replace(rule=Rule(rule))
    for label in chosen.values():
        if label.rule in (Rule.LATEST, Rule.EARLIEST) and not has_dates:
            raise InputError(f"{label.name!r} is taken from the {label.rule} report, so name the dates with --date")
        if label.rule is Rule.ANY and len(label.ranks) != 2:
            raise InputError(f"{label.name!r} is not yes or no, so the rule any does not fit it")
        if label.rule is Rule.LARGEST and not (label.ranks or label.is_number):
            raise InputError(f"{label.name!r} has no order, so choose the rule latest or earliest for it")
    for label in chosen.values():
        logger.info(f"For each patient, {label.name!r} is {MEANINGS[label.rule]}")
    return list(chosen.values())


def patient_chance(chances: Sequence[float]) -> float:
    """The chance that a patient has a finding, from that of each report. It goes by the mean of their odds.

    Each report without the finding is one more try at a false alarm, so a yes must be surer the more there are. Unlike
    a product, the mean does not take reports for independent, which those of one patient are not.
    """
    kept = [min(max(chance, LEAST_CHANCE), 1 - LEAST_CHANCE) for chance in chances]
    odds = fmean(chance / (1 - chance) for chance in kept)
    return odds / (1 + odds)


@dataclass(slots=True)
class Tally:
    """What one patient's reports say about one label, by answer."""

    deciding: dict[Value, tuple[Priority, dict[str, Value]]] = field(default_factory=dict)
    confidences: dict[Value, list[float]] = field(default_factory=dict)

    def add(self, label: PatientLabel, report: PatientReport) -> None:
        answer, confidence = report.cells.get(label.name), report.cells.get(label.confidence or "")
        if isinstance(confidence, float):
            self.confidences.setdefault(answer, []).append(confidence)
        # The order of the rows must not break a tie.
        priority = _priority(label, report), confidence or 0.0, str(report.id)
        if answer not in self.deciding or priority > self.deciding[answer][0]:
            self.deciding[answer] = priority, _cells(label, report)

    def decide(self, label: PatientLabel) -> list[Value]:
        answer, confidence = max(self.deciding, key=lambda own: self.deciding[own][0]), None
        if self.confidences and label.rule is Rule.ANY:
            no, yes = label.ranks
            chance = patient_chance([*self.confidences.get(yes, []), *(1 - c for c in self.confidences.get(no, []))])
            answer = no if chance < 0.5 and no in self.deciding else answer
            confidence = chance if answer == yes else 1 - chance
        elif answer in self.confidences and label.rule is Rule.LARGEST:
            # One right report with this answer is enough, but any other report could hide a larger one.
            others = [min(own) for other, own in self.confidences.items() if other != answer]
            confidence = min([max(self.confidences[answer]), *others])
        cells = self.deciding[answer][1]
        if label.confidence and confidence is not None:
            cells = cells | {label.confidence: round(confidence, 4)}
        return list(cells.values())


def per_patient(
    patient_column: str, labels: Sequence[PatientLabel], reports: Iterable[PatientReport]
) -> tuple[list[str], Iterator[list[Value]]]:
    """The columns and the rows, with the patients in the order of their first rows.

    A report that does not state a label only decides it if none of the patient's reports does.
    """
    counts: Counter[str] = Counter()
    tallies: dict[str, list[Tally]] = defaultdict(lambda: [Tally() for _ in labels])
    spellings: dict[str, str] = {}
    for report in reports:
        patient = fold(report.patient)
        spellings.setdefault(patient, report.patient.strip())
        counts[patient] += 1
        for label, tally in zip(labels, tallies[patient], strict=True):
            tally.add(label, report)
    rows = (
        [spellings[patient], counts[patient], *chain.from_iterable(map(Tally.decide, own, labels))]
        for patient, own in tallies.items()
    )
    return unique_names([patient_column, "reports", *chain.from_iterable(map(_columns, labels))]), rows


def find_answers(labels: Sequence[PatientLabel]) -> list[int]:
    """The position of each label's answer in a patient's row."""
    return list(accumulate((len(_columns(label)) for label in labels[:-1]), initial=2))


def _columns(label: PatientLabel) -> list[str]:
    return [label.name, f"{label.name}_rule", f"{label.name}_date", f"{label.name}_report", *label.extras]


def unique_names(names: Iterable[str]) -> list[str]:
    """A user's column may have a name that is also one of ours. The later one then gets an underscore."""
    unique: dict[str, None] = {}
    for name in names:
        while name in unique:
            name += "_"
        unique[name] = None
    return list(unique)


def _priority(label: PatientLabel, report: PatientReport) -> tuple[float, ...]:
    """The report with the highest priority decides. Of equal values it is the earliest."""
    value = report.cells.get(label.name)
    seconds = (report.date - datetime.min).total_seconds() if report.date else 0.0
    if value is None or value == NOT_STATED or (value == "" and "" not in label.ranks):
        return (0.0 if value is None else 0.5,)
    if label.rule in (Rule.LATEST, Rule.EARLIEST):
        return 1, seconds if label.rule is Rule.LATEST else -seconds
    size = float(value) if label.is_number else label.ranks.index(str(value))
    # A yes dates from its first report, and a no holds up to the last.
    return 1, size, seconds if label.rule is Rule.ANY and size == 0 else -seconds


def _cells(label: PatientLabel, report: PatientReport) -> dict[str, Value]:
    value, date = report.cells.get(label.name), report.date
    written = date and (date.date().isoformat() if date.time() == time.min else date.isoformat(" "))
    source = [None, None] if value is None else [written, report.id]
    cells = [value, label.rule.value, *source, *map(report.cells.get, label.extras)]
    return dict(zip(_columns(label), cells, strict=True))

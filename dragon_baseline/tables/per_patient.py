"""Turn a result with a row for each report into one with a row for each patient."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from enum import StrEnum
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.schema import NOT_STATED
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Value
from dragon_baseline.task.target import list_names


class Rule(StrEnum):
    ANY = "any"
    LATEST = "latest"
    EARLIEST = "earliest"
    LARGEST = "largest"


MEANINGS = {
    Rule.ANY: "yes if any report says so",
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


def per_patient(
    patient_column: str, labels: Sequence[PatientLabel], reports: Iterable[PatientReport]
) -> tuple[list[str], Iterator[list[Value]]]:
    """The columns and the rows, with the patients in the order of their first rows.

    A report that does not state a label only decides it if none of the patient's reports does.
    """
    counts: Counter[str] = Counter()
    deciding: dict[str, list[tuple[Any, list[Value]]]] = {}  # for each label, the best priority so far and its cells
    spellings: dict[str, str] = {}
    for report in reports:
        patient = fold(report.patient)
        spellings.setdefault(patient, report.patient.strip())
        counts[patient] += 1
        offered = [(_priority(label, report), _cells(label, report)) for label in labels]
        pairs = zip(deciding.get(patient, offered), offered, strict=True)
        deciding[patient] = [max(pair, key=lambda offer: offer[0]) for pair in pairs]
    columns = [patient_column, "reports"]
    for name, *_, extras in labels:
        columns += [name, f"{name}_rule", f"{name}_date", f"{name}_report", *extras]
    rows = (
        [spellings[patient], counts[patient], *(cell for _, cells in own for cell in cells)]
        for patient, own in deciding.items()
    )
    return unique_names(columns), rows


def unique_names(names: Iterable[str]) -> list[str]:
    """A user's column may have a name that is also one of ours. The later one then gets an underscore."""
    unique: dict[str, None] = {}
    for name in names:
        while name in unique:
            name += "_"
        unique[name] = None
    return list(unique)


def _priority(label: PatientLabel, report: PatientReport) -> tuple[float, ...]:
    """The report with the highest priority decides. Of equal values it is the earliest, and then the first row."""
    value = report.cells.get(label.name)
    seconds = (report.date - datetime.min).total_seconds() if report.date else 0.0
    if value is None or value == NOT_STATED or (value == "" and "" not in label.ranks):
        return (0.0 if value is None else 0.5,)
    if label.rule in (Rule.LATEST, Rule.EARLIEST):
        return 1, seconds if label.rule is Rule.LATEST else -seconds
    size = float(value) if label.is_number else label.ranks.index(str(value))
    # A yes dates from its first report, and a no holds up to the last.
    return 1, size, seconds if label.rule is Rule.ANY and size == 0 else -seconds


def _cells(label: PatientLabel, report: PatientReport) -> list[Value]:
    value, date = report.cells.get(label.name), report.date
    written = date and (date.date().isoformat() if date.time() == time.min else date.isoformat(" "))
    source = [None, None] if value is None else [written, report.id]
    return [value, label.rule.value, *source, *map(report.cells.get, label.extras)]

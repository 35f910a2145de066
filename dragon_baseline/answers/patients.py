"""A result with a row for each patient, from the answers for their reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import fmean
from typing import Any

from dragon_baseline.answers.answer import PERSON, Answer, Answered, Output, Source
from dragon_baseline.answers.archive import Archive, ReportRow
from dragon_baseline.answers.table import REVIEW, USUAL_DETAILS, ResultTable
from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind, Rule, Value
from dragon_baseline.fields.rows import has_things
from dragon_baseline.log import logger
from dragon_baseline.tables.table import Row, fold
from dragon_baseline.tables.writing import Cell
from dragon_baseline.task.target import list_names

LEAST_CHANCE = 1e-4
MEANINGS = {
    Rule.ANY: "yes if their reports show it anywhere",
    Rule.LATEST: "from the latest report that states it",
    Rule.EARLIEST: "from the earliest report that states it",
    Rule.LARGEST: "the largest or highest in any report",
}
KEPT_DETAILS = (*USUAL_DETAILS, "certainty")

Priority = tuple[Any, ...]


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
    """What one patient's reports say about one field, by value."""

    output: Output
    rule: Rule
    deciding: dict[Value, tuple[Priority, Answer]] = field(default_factory=dict)
    confidences: dict[Value, list[float]] = field(default_factory=dict)
    yeses: list[str] = field(default_factory=list)  # the ids of reports

    def add(self, report: ReportRow, answer: Answer) -> None:
        value, date = answer.value, report.date
        confidence = 1.0 if answer.source == PERSON else answer.confidence
        if confidence is not None:
            self.confidences.setdefault(value, []).append(confidence)
        if value is True:
            self.yeses.append(str(report.id))
        # The order of the rows must not break a tie.
        priority = self._priority(value, date), confidence or 0.0, str(report.id)
        if value not in self.deciding or priority > self.deciding[value][0]:
            written = date.isoformat(" ").removesuffix(" 00:00:00") if date else None
            details = {**answer.details, "rule": self.rule.value, "date": written, "report": report.id}
            self.deciding[value] = priority, answer._replace(details=details)

    def decide(self) -> Answer | None:
        """A report that does not state the field only decides it if none of the patient's reports does."""
        if not self.deciding:
            return None
        value = max(self.deciding, key=lambda own: self.deciding[own][0])
        if self.rule is Rule.ANY and self.output.is_calibrated and isinstance(value, bool):
            chance = patient_chance([c if yes else 1 - c for yes, own in self.confidences.items() for c in own])
            value = value and (chance >= 0.5 or False not in self.deciding)
            confidence = chance if value else 1 - chance
        elif self.rule in (Rule.ANY, Rule.LARGEST) and value in self.confidences:
            # One right report with this value is enough, but any other report could hide a larger one.
            others = [min(own) for other, own in self.confidences.items() if other != value]
            confidence = max(self.confidences[value]) if value is True else min([max(self.confidences[value]), *others])
        else:
            return self.deciding[value][1]
        return self.deciding[value][1]._replace(confidence=round(confidence, 4))

    def _priority(self, value: Value, date: datetime | None) -> tuple[float, ...]:
        """The report with the highest priority decides. Of equal values it is the earliest."""
        seconds = (date - datetime.min).total_seconds() if date else 0.0
        if value is None:
            return (0,)
        if self.rule in (Rule.LATEST, Rule.EARLIEST):
            time = self.output.field.rank(value) if self.output.field.kind is Kind.DATE else seconds
            return 1, time if self.rule is Rule.LATEST else -time
        rank = self.output.field.rank(value)
        # A yes dates from its first report, and a no holds up to the last.
        return 1, rank, seconds if self.rule is Rule.ANY and rank == 0 else -seconds


class PatientTable(ResultTable):
    unit = "patients"

    def __init__(self, source: Source, archive: Archive) -> None:
        super().__init__(source, archive)
        options, table = archive.options, archive.table
        self._used = [at for at, output in enumerate(source.outputs) if output.field.rules]
        lists = [output.name for output in source.outputs if not (output.field.rules or has_things(output.field))]
        if len(lists) == len(source.outputs):
            raise InputError("--per needs a yes or no, a choice, a number, a date or rows, and there are only lists")
        if lists:
            logger.warning(f"--per leaves out the fields that hold lists: {', '.join(lists)}")
        self.outputs = [
            output._replace(details=[*(own for own in output.details if own in KEPT_DETAILS), "rule", "date", "report"])
            for output in map(source.outputs.__getitem__, self._used)
        ]
        self.rules = choose_rules(self.outputs, options.rules, has_dates=bool(options.date))
        self.own, self.notes = [table.columns[table.find(options.per or "")], "reports"], [REVIEW] * options.review

    def combine(self, answered: Iterable[Answered]) -> Iterator[Answered]:
        """The patients in the order of their first rows."""
        names: dict[str, str] = {}
        counts, doubtful = Counter[str](), defaultdict[str, list[str]](list)
        tallies: dict[str, list[Tally]] = defaultdict(lambda: list(map(Tally, self.outputs, self.rules)))
        for report, answers, _ in answered:
            names.setdefault(patient := fold(report.patient), report.patient)
            counts[patient] += 1
            for tally, at in zip(tallies[patient], self._used, strict=True):
                if answer := answers[at]:
                    tally.add(report, answer)
                    doubtful[patient] += [str(report.id)] * answer.needs_review
        for patient, name in names.items():
            answers = [tally.decide() for tally in tallies[patient]]
            for tally, answer in zip(tallies[patient], answers, strict=True):
                if tally.rule is Rule.ANY and answer and answer.value is False:
                    doubtful[patient] += tally.yeses  # which were too weak to count
            report = ReportRow(name, [], Row(counts[patient], []))
            yield Answered(report, answers, {REVIEW: "; ".join(sorted(set(doubtful[patient]))) or None})

    def own_cells(self, report: ReportRow) -> Sequence[Cell]:
        return report.id, report.row.number


def choose_rules(outputs: Sequence[Output], given: Sequence[str], *, has_dates: bool) -> list[Rule]:
    """Each field's usual rule, unless the user's `NAME=RULE` pairs name another."""
    chosen = {}
    for pair in given:
        name, _, word = map(fold, pair.rpartition("="))
        if word not in list(Rule) or not name:
            raise InputError(f"--rule {pair!r}: write LABEL=RULE, with one of {', '.join(Rule)}")
        if name not in (fold(output.name) for output in outputs):
            raise InputError(f"--rule {pair!r}: the labels are {list_names([output.name for output in outputs])}")
        chosen[name] = Rule(word)
    rules = [chosen.get(fold(output.name), output.field.rules[0]) for output in outputs]
    for output, rule in zip(outputs, rules, strict=True):
        is_date = output.field.kind is Kind.DATE
        if rule not in output.field.rules:
            cause = "is not yes or no" if rule is Rule.ANY else "is a date" if is_date else "has no order"
            raise InputError(f"{output.name!r} {cause}, so the rule {rule} does not fit it")
        if rule in (Rule.LATEST, Rule.EARLIEST) and not (has_dates or is_date):
            raise InputError(f"{output.name!r} is taken from the {rule} report, so name the dates with --date")
        logger.info(f"For each patient, {output.name!r} is {f'the {rule} date' if is_date else MEANINGS[rule]}")
    return rules

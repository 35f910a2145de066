"""From replies to answers: keep what the report holds, join windows, and let repeated runs vote."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dragon_baseline.answers.answer import Answer
from dragon_baseline.extraction import forms
from dragon_baseline.extraction.method import Method
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import DETAILS, PHRASE
from dragon_baseline.llm.grounding import Finder
from dragon_baseline.text.dates import find_dates
from dragon_baseline.text.quantities import find_numbers
from dragon_baseline.text.splitting import split_sentences


@dataclass(frozen=True)
class FieldAnswer:
    """The answer for one field: a label, a number, or a list of phrases or rows."""

    value: Any
    evidence: str = ""
    weight: float | None = None  # the probability of the value, where the reader gave one
    dropped: int = 0  # phrases and numbers that the report does not hold
    is_whole: bool = True  # no reply failed or was cut short
    consistency: float = 1.0  # the share of the runs that gave this value
    reader: str = "llm"  # what gave the answer
    items: Sequence[Answer] = ()  # for each row, where the reader rates those one by one


def silence(field: Field, method: Method) -> FieldAnswer:
    """The answer for a text that does not mention the field."""
    return FieldAnswer([] if field.kind in forms.LISTS else next(iter(forms.labels_of(field, method)), None))


class ReplyChecker:
    """Keeps only those parts of a reply that are in the window of text that the model was shown."""

    def __init__(self, window: str, report: ClinicalReport) -> None:
        self._finder, self._report = Finder(window), report

    def check(self, field: Field, reply: Any) -> FieldAnswer:
        if field.kind is Kind.ENTITIES:
            found = [self._quote(phrase) for phrase in dict.fromkeys(reply) if phrase.strip()]
            return FieldAnswer(list(dict.fromkeys(filter(None, found))), dropped=found.count(""))
        if field.kind is Kind.LIST:
            return self._check_rows(field, reply)
        value, quote = reply[forms.VALUE], self._quote(reply[forms.QUOTE])
        if field.kind is Kind.NUMBER:
            return self._check_number(field, value, quote)
        if field.kind is Kind.DATE:
            return self._check_date(value)
        return FieldAnswer(value, quote, dropped=int(bool(reply[forms.QUOTE].strip()) and not quote))

    def _quote(self, phrase: str) -> str:
        """The phrase in the report's own spelling, or an empty string if the report lacks it."""
        match = self._finder.find(phrase) if any(map(str.isalnum, phrase)) else None
        return self._report.verbatim(self._finder.text[match.start : match.end]) if match else ""

    def _check_number(self, field: Field, value: float | None, quote: str) -> FieldAnswer:
        if value is None:
            return FieldAnswer(None)
        sentences = sorted(split_sentences(self._finder.text), key=lambda sentence: quote not in sentence)
        # `1,200` may have been read as 1.2. With a unit, `1.2 cm` may also stand for 12 mm.
        powers = range(-3, 4) if field.unit else (0, 3)
        for scales in ([1], [10**power for power in powers]):
            for passage in sentences:
                numbers = [number.value for number in find_numbers(passage)]
                if any(math.isclose(abs(value), number * scale) for number in numbers for scale in scales):
                    return FieldAnswer(value, self._report.verbatim(passage))
        return FieldAnswer(None, dropped=1)

    def _check_date(self, written: str) -> FieldAnswer:
        """A model may copy a date, or write it in ISO form."""
        text, report = self._finder.text, self._report
        dates, copied = (
            find_dates(own, report.date and report.date.date(), report.date_order) for own in (text, written)
        )
        if found := next((one for one in dates if copied and one.value == copied[0].value), None):
            return FieldAnswer(found.value, report.verbatim(text[found.start : found.end]))
        return FieldAnswer(None, dropped=int(bool(written.strip())))

    def _check_rows(self, field: Field, replies: Sequence[dict[str, Any]]) -> FieldAnswer:
        rows: list[dict[str, Any]] = []
        dropped = 0
        for reply in replies:
            row: dict[str, Any] = {PHRASE: self._quote(reply[PHRASE])}
            if not row[PHRASE]:
                dropped += bool(reply[PHRASE].strip())
                continue
            for name, column in field.columns.items():
                if column.kind is Kind.ENTITIES:
                    own = self.check(column, [d[PHRASE] for d in reply[DETAILS] if d[forms.KIND] == name])
                else:
                    own = self.check(column, {forms.VALUE: reply[name], forms.QUOTE: ""})
                row[name], dropped = None if own.value == NOT_STATED else own.value, dropped + own.dropped
            # A model may repeat itself, so a row is kept only as often as the report has its phrase.
            if rows.count(row) < len(self._finder.find_all(row[PHRASE])):
                rows.append(row)
        return FieldAnswer(rows, dropped=dropped)


def join_windows(field: Field, method: Method, answers: Sequence[FieldAnswer | None]) -> FieldAnswer | None:
    """Join the answers for the windows of one report. None stands for a failed reply."""
    given = [answer for answer in answers if answer]
    if not given:
        return None if answers else silence(field, method)
    silent = silence(field, method)
    if field.kind in forms.LISTS:
        items = [item for answer in given for item in answer.value]
        best = FieldAnswer(list(dict.fromkeys(items)) if field.kind is Kind.ENTITIES else items)
    elif field.kind is Kind.YES_NO:  # a finding in any window counts
        best = max(given, key=lambda answer: (method.presence.index(answer.value), answer.weight or 0))
    else:
        best = max(given, key=lambda answer: (answer.value != silent.value, answer.weight or 0))
    is_whole = len(given) == len(answers) and all(answer.is_whole for answer in given)
    if len(given) < len(answers) and best.value == silent.value:
        return None  # the window that failed may hold the answer
    return replace(best, dropped=sum(answer.dropped for answer in given), is_whole=is_whole)


def vote(field: Field, runs: Sequence[FieldAnswer | None]) -> FieldAnswer | None:
    """The commonest value, and of tied ones the earliest. A list keeps what most runs have."""
    given = [answer for answer in runs if answer]
    if not given:
        return None
    if field.kind in forms.LISTS:
        bags = [Counter(map(json.dumps, answer.value)) for answer in given]
        items = dict.fromkeys(item for bag in bags for item in bag)
        kept = Counter({item: sorted(bag[item] for bag in bags)[(len(bags) - 1) // 2] for item in items})
        best, agreeing = FieldAnswer([json.loads(item) for item in kept.elements()]), bags.count(kept)
    else:
        value, agreeing = Counter(answer.value for answer in given).most_common(1)[0]
        best = max((answer for answer in given if answer.value == value), key=lambda answer: bool(answer.evidence))
    is_whole = len(given) == len(runs) and all(answer.is_whole for answer in given)
    dropped = sum(answer.dropped for answer in given)
    return replace(best, dropped=dropped, is_whole=is_whole, consistency=agreeing / len(runs))

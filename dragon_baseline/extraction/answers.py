"""From replies to answers: keep what the report holds, join windows, and let repeated runs vote."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dragon_baseline.extraction import forms
from dragon_baseline.extraction.method import Method
from dragon_baseline.extraction.reports import Report
from dragon_baseline.extraction.sections import split_sentences
from dragon_baseline.llm.grounding import Finder
from dragon_baseline.tables.schema import DETAILS, NOT_STATED, PHRASE, Field, FieldType
from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.report import Report as Words


@dataclass(frozen=True)
class Answer:
    """For one field. A label or a number, or a list of phrases or rows."""

    value: Any
    evidence: str = ""
    weight: float = 1.0  # the model's probability, where it gave one
    dropped: int = 0  # phrases and numbers that the report does not hold
    is_whole: bool = True  # no reply failed or was cut short
    consistency: float = 1.0  # the share of the runs that gave this value


def silence(field: Field, method: Method) -> Answer:
    """What a text says that does not mention the field."""
    return Answer([] if field.type in forms.LISTS else next(iter(forms.labels_of(field, method)), None))


class Source:
    """The text that a reply has to come from."""

    def __init__(self, window: str, report: Report) -> None:
        self._finder, self._report = Finder(window), report

    def check(self, field: Field, reply: Any) -> Answer:
        if field.type is FieldType.PHRASES:
            found = [self._quote(phrase) for phrase in dict.fromkeys(reply) if phrase.strip()]
            return Answer(list(dict.fromkeys(filter(None, found))), dropped=found.count(""))
        if field.type is FieldType.ROWS:
            return self._check_rows(field, reply)
        value, quote = reply[forms.VALUE], self._quote(reply[forms.QUOTE])
        if field.type is FieldType.NUMBER:
            return self._check_number(field, value, quote)
        return Answer(value, quote, dropped=int(bool(reply[forms.QUOTE].strip()) and not quote))

    def _quote(self, phrase: str) -> str:
        """In the report's own spelling, or nothing."""
        match = self._finder.find(phrase) if any(map(str.isalnum, phrase)) else None
        return self._report.verbatim(self._finder.text[match.start : match.end]) if match else ""

    @cached_property
    def _sentences(self) -> list[str]:
        return split_sentences(self._finder.text)

    def _check_number(self, field: Field, value: float | None, quote: str) -> Answer:
        if value is None:
            return Answer(None)
        # `1,200` reads as 1.2; and with a unit, `1.2 cm` may stand for 12 mm.
        powers = range(-3, 4) if field.unit else (0, 3)
        for scales in ([1], [10**power for power in powers]):
            for passage in self._sentences if not quote else [*self._around(quote), *self._sentences]:
                numbers = find_quantities(Words.from_text(passage)).values
                if any(math.isclose(abs(value), number * scale) for number in numbers for scale in scales):
                    return Answer(value, self._report.verbatim(passage))
        return Answer(None, dropped=1)

    def _around(self, quote: str) -> list[str]:
        return [sentence for sentence in self._sentences if quote in sentence]

    def _check_rows(self, field: Field, replies: Sequence[dict[str, Any]]) -> Answer:
        rows: list[dict[str, Any]] = []
        dropped = 0
        for reply in replies:
            row: dict[str, Any] = {PHRASE: self._quote(reply[PHRASE])}
            if not row[PHRASE]:
                dropped += bool(reply[PHRASE].strip())
                continue
            for name, column in field.columns.items():
                if column.type is FieldType.PHRASES:
                    own = self.check(column, [d[PHRASE] for d in reply[DETAILS] if d[forms.KIND] == name])
                else:
                    own = self.check(column, {forms.VALUE: reply[name], forms.QUOTE: ""})
                row[name], dropped = None if own.value == NOT_STATED else own.value, dropped + own.dropped
            # A model may go round in circles, but a report may also say the same thing twice.
            if rows.count(row) < len(self._finder.find_all(row[PHRASE])):
                rows.append(row)
        return Answer(rows, dropped=dropped)


def join_windows(field: Field, method: Method, answers: Sequence[Answer | None]) -> Answer | None:
    """None stands for a failed reply."""
    given = [answer for answer in answers if answer]
    if not given:
        return None if answers else silence(field, method)
    silent = silence(field, method)
    if field.type in forms.LISTS:
        items = [item for answer in given for item in answer.value]
        best = Answer(list(dict.fromkeys(items)) if field.type is FieldType.PHRASES else items)
    elif field.type is FieldType.YES_NO:  # one site is enough
        best = max(given, key=lambda answer: (method.presence.index(answer.value), answer.weight))
    else:
        best = max(given, key=lambda answer: (answer.value != silent.value, answer.weight))
    is_whole = len(given) == len(answers) and all(answer.is_whole for answer in given)
    if len(given) < len(answers) and best.value == silent.value:
        return None  # the unread part may hold it
    return replace(best, dropped=sum(answer.dropped for answer in given), is_whole=is_whole)


def vote(field: Field, runs: Sequence[Answer | None]) -> Answer | None:
    """The commonest value, and of tied ones the earliest. A list keeps what most runs have."""
    given = [answer for answer in runs if answer]
    if not given:
        return None
    if field.type in forms.LISTS:
        bags = [Counter(map(json.dumps, answer.value)) for answer in given]
        items = dict.fromkeys(item for bag in bags for item in bag)
        kept = Counter({item: sorted(bag[item] for bag in bags)[(len(bags) - 1) // 2] for item in items})
        best, agreeing = Answer([json.loads(item) for item in kept.elements()]), bags.count(kept)
    else:
        value, agreeing = Counter(answer.value for answer in given).most_common(1)[0]
        best = max((answer for answer in given if answer.value == value), key=lambda answer: bool(answer.evidence))
    is_whole = len(given) == len(runs) and all(answer.is_whole for answer in given)
    dropped = sum(answer.dropped for answer in given)
    return replace(best, dropped=dropped, is_whole=is_whole, consistency=agreeing / len(runs))

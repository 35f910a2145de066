"""Answer a field of rows or a date. Without labels the rules decide, and `fit` improves on them."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from dragon_baseline.answers.answer import Answer
from dragon_baseline.extraction.ranking.cells import SILENT, cell_options
from dragon_baseline.extraction.ranking.dates import date_options
from dragon_baseline.extraction.ranking.document import AND, Document, Span, lies_in
from dragon_baseline.extraction.ranking.names import Names
from dragon_baseline.extraction.ranking.ranker import Example, Option, Ranker
from dragon_baseline.extraction.ranking.things import Thing, find_things
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.fields.field import AnyField, Field, Kind, Value, is_empty
from dragon_baseline.fields.rows import MOST_ROWS, OFFSETS, PHRASE, Rows, RowValues, best_pairs, has_things
from dragon_baseline.learners.sparse.phrases import PhraseTagger
from dragon_baseline.tables.table import in_either_encoding
from dragon_baseline.text.sections import role_of

FEWEST_UNKNOWN_NAMES = 5  # labelled things that the rules miss, before a tagger is trained to find such
OPENING = re.compile(rf"(?i)[^\w<>≤≥(]*(?:(?:{AND})\s+)?")


class Labelled(NamedTuple):
    document: Document
    value: Value
    patient: int


class Reader(BaseModel):
    """A saved model stores this."""

    name: str
    field: AnyField
    ranker: Ranker = Ranker()  # of the dates, or of whether a thing is there
    columns: dict[str, Ranker] = {}
    tagger: str = ""  # a CRFsuite model, in base 64

    @classmethod
    def fit(cls, name: str, field: Field, reports: Sequence[Labelled]) -> Self:
        rules = cls(name=name, field=field)
        if field.kind is Kind.DATE:
            examples = [_example(field, rules.date_options(one.document), one.value, one.patient) for one in reports]
            return cls(name=name, field=field, ranker=Ranker.fit([*examples, *map(_without_answer, examples)]))
        return cls(name=name, field=field, tagger=rules._fit_tagger(reports))._fit_rankers(reports)

    def answer(self, document: Document) -> Answer:
        if self.field.kind is Kind.DATE:
            return self.choose(document, self.ranker, self.date_options(document))
        return self.answer_rows(document, self.find_things(document))

    def date_options(self, document: Document) -> list[Option]:
        return [Option(None, SILENT, ["silent"]), *date_options(document, self.names.query)]

    def find_things(self, document: Document, more: Sequence[Span] = ()) -> list[Thing]:
        tagged = self._tagger.find(document.text)[0] if self._tagger else []
        return find_things(document, self.names, [*tagged, *more])

    def answer_rows(
        self, document: Document, things: Sequence[Thing], ask: Callable[[Query, str], Answer | None] | None = None
    ) -> Answer:
        """A row is as sure as its thing and all its cells together. `ask` gets each cell that was left empty."""
        rows, doubt = [], float(len(things) < MOST_ROWS)  # The rest of an endless report was not read.
        for thing in things:
            is_there, confidence = self.ranker.choose(_thing_options(document, thing))
            if not is_there.value:
                doubt = min(doubt, confidence)
                continue
            span, cells = _tidied(document, thing.span), []
            for column in self.names.columns:
                options = cell_options(document, self.names, thing, column)
                cell = self.choose(document, self.columns.get(column.name, Ranker()), options)
                cells.append((ask and is_empty(cell.value) and ask(column, document[span])) or cell)
            values = {name: cell.value for name, cell in zip(self.field.columns, cells, strict=True)}
            confidence = round(confidence * float(np.prod([cell.confidence or 1 for cell in cells])), 4)
            row = {PHRASE: document[span], **values}
            rows.append(Answer(row, confidence, document[span], place=document.place(span), items=cells))
        least = round(min([doubt, *(row.confidence or 0.0 for row in rows)]), 4)
        return Answer([row.value for row in rows], least, "; ".join(row.evidence for row in rows), items=rows)

    @staticmethod
    def choose(document: Document, ranker: Ranker, options: Sequence[Option]) -> Answer:
        option, confidence = ranker.choose(options)
        value = int(own) if isinstance(own := option.value, float) and own.is_integer() else own
        if not option.span:
            return Answer(value, round(confidence, 4))
        span = _tidied(document, option.span)
        return Answer(value, round(confidence, 4), document[span], place=document.place(span))

    @cached_property
    def names(self) -> Names:
        return Names(self.name, self.field)

    @cached_property
    def _tagger(self) -> PhraseTagger | None:
        return PhraseTagger.from_bytes(b64decode(self.tagger)) if self.tagger else None

    def _fit_tagger(self, reports: Sequence[Labelled]) -> str:
        """For things whose names the description does not give away, such as drugs."""
        places = [[own[0] for row in rows if (own := _places(document, row))] for document, rows, _ in reports]
        missed = 0
        for (document, *_), own in zip(reports, places, strict=True):
            clauses = [span for thing in self.find_things(document) for span in thing.clauses]
            missed += sum(not any(_overlap(place, clause) for clause in clauses) for place in own)
        if missed < max(FEWEST_UNKNOWN_NAMES, 0.05 * sum(map(len, places))):
            return ""
        texts, patients = [one.document.text for one in reports], [one.patient for one in reports]
        return b64encode(PhraseTagger.fit(texts, places, patients).to_bytes()).decode()

    def _fit_rankers(self, reports: Sequence[Labelled]) -> Self:
        found, cells = list[Example](), {column.name: list[Example]() for column in self.names.columns}
        for document, rows, patient in reports:
            things = self.find_things(document)
            options = [
                {own.name: cell_options(document, self.names, one, own) for own in self.names.columns} for one in things
            ]
            fits = [[self._fit(document, row, *own) for row in rows] for own in zip(things, options, strict=True)]
            paired = dict(best_pairs(np.reshape(fits, (len(things), len(rows)))))
            for at, thing in enumerate(things):
                found.append(Example(_thing_options(document, thing), [at not in paired, at in paired], patient))
                for name, column in self.field.columns.items() if at in paired else ():
                    cells[name].append(_example(column, options[at][name], rows[paired[at]][name], patient))
        return self.model_copy(
            update={"ranker": Ranker.fit(found), "columns": {name: Ranker.fit(own) for name, own in cells.items()}}
        )

    def _fit(self, document: Document, row: RowValues, thing: Thing, options: dict[str, list[Option]]) -> float:
        """How well a labelled row fits a thing that the rules found: by its place, and by its cells."""
        assert isinstance(self.field, Rows)
        places = _places(document, row)
        is_there = any(_overlap(place, span) for place in places for span in thing.clauses)
        if OFFSETS in row and not is_there:
            return 0.0
        read = {name: Ranker().choose(own)[0].value for name, own in options.items()}
        agreeing = self.field.likeness(row | {PHRASE: ""}, read)
        return agreeing + 2 * is_there / max(len(places), 1) + (thing.prior > 0) * 1.5 - (thing.prior < -2)


def is_ranked(field: Field) -> bool:
    return field.kind is Kind.DATE or has_things(field)


def _example(field: Field, options: Sequence[Option], truth: Value, patient: int) -> Example:
    return Example(options, [field.agree(truth, one.value) for one in options], patient)


def _without_answer(example: Example) -> Example:
    """Had the report left out the right date, it would not state it. So a model learns silence from any labels."""
    others = [one for one, is_right in zip(example.options, example.are_right, strict=True) if not is_right]
    return Example(others, [one.value is None for one in others], example.patient)


def _thing_options(document: Document, thing: Thing) -> list[Option]:
    mention, sentence = thing.first, document.sentence_at(thing.first.head[0])
    head, before = (mention.lead or mention).head, document.stems((mention.own[0][0], mention.head[0]))
    features = [
        "",
        *thing.doubts,
        f"head {document[head].lower()}",
        f"after {before[-1:]}",
        f"before {document.stems((head[1], sentence.end))[:1]}",
        f"role {sentence.role} {bool(thing.repeats)}",
        f"has {mention.size is not None} {bool(thing.site)} {mention.is_plural}",
        *(f"organ {organ}" for organ in thing.site.on("organ")),
        *(f"with {stem}" for stem in document.stems(*mention.own)),
    ]
    return [Option(False, 0.0, []), Option(True, thing.prior, features)]


def _places(document: Document, row: RowValues) -> list[Span]:
    """Where a labelled row's phrase stands."""
    if OFFSETS in row:
        return [tuple(row[OFFSETS])] if row[OFFSETS][1] <= len(document.text) else []
    pattern = r"\s+".join(map(in_either_encoding, row[PHRASE].split()))
    return [found.span() for found in re.finditer(pattern, document.text, re.IGNORECASE)] if pattern else []


def _overlap(one: Span, other: Span) -> bool:
    return lies_in(one[0], [other]) or lies_in(other[0], [one])


def _tidied(document: Document, span: Span) -> Span:
    """Without a section's heading, an opening `and`, or a closing full stop."""
    heading, colon, _ = document[span].partition(":")
    if colon and role_of(heading) is not None and document[span[0] + len(heading) + 1, span[1]].strip():
        span = span[0] + len(heading) + 1, span[1]
    text = document[span].rstrip(" .,;:\n")
    opening = OPENING.match(text)
    return span[0] + (opening.end() if opening else 0), span[0] + len(text)

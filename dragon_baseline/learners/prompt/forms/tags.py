"""Entities are generated as phrases with a type, and tied back to words of the report."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy import sparse

from dragon_baseline.learners.prompt.forms.base import MOST_LISTED, Answers, Calibration, CaseWindow, Form, ProblemTally
from dragon_baseline.llm.base import LanguageModel, Schema
from dragon_baseline.llm.grounding import Finder
from dragon_baseline.llm.prompts import as_reply
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.spans import Span, find_spans
from dragon_baseline.task.tags import Tags
from dragon_baseline.text.report import Report

PIECE_WORDS = 100  # In longer texts, a model that lists entities starts to skip some.
LONGEST_REPLY = 1024  # tokens
TRUST = 0.8  # the probability of a tag that the model gives


class TagForm(Form):
    kind = Tags
    default_description = "Find the entities in the clinical text."

    def rules(self) -> str:
        types = f" The types are: {', '.join(self.target.types)}." if len(self.target.types) <= MOST_LISTED else ""
        return f"Answer with a JSON list of the entities in order, each with its exact text and its type.{types}"

    def longest_reply(self, lengths: Iterable[int]) -> int:
        """A weak model repeats itself until it is stopped, and holds up its whole batch."""
        return min(int(1.1 * np.quantile([0, *lengths], 0.98)) + 24, LONGEST_REPLY)

    def pieces(self, report: Report) -> list[Report]:
        starts = [0] if report.words else []
        for passage in report.passages:
            if passage.stop - starts[-1] > PIECE_WORDS:
                starts.append(passage.start)
        return [report.keep(words) for words in map(range, starts, [*starts[1:], len(report.words)])]

    def right_replies(self, piece: Report, label: Label) -> list[str]:
        spans = sorted(_spans_in(piece, label), key=lambda span: span.start)
        return [as_reply([{"text": " ".join(piece.words[s.start : s.stop]), "type": s.type} for s in spans])]

    def kinds(self, piece: Report, label: Label) -> Iterable[Hashable]:
        return [span.type for span in _spans_in(piece, label)]

    def ask(
        self, llm: LanguageModel, windows: Sequence[CaseWindow], cases: Sequence[Case], tally: ProblemTally
    ) -> Answers:
        """For each case, its spans."""
        answers: Answers = [[] for _ in cases]
        for one, reply in self.generate(llm, windows, self._schema(), cases, tally) if self.target.types else []:
            spans = self._tie_to_words(one, reply.value)
            tally.counts["entities were dropped, as the report does not hold them"] += len(reply.value) - len(spans)
            answers[one.case] += spans
        return answers

    def probabilities(self, answers: Answers, cases: Sequence[Case], calibration: Calibration) -> sparse.csr_array:
        tagged = []
        for case, spans in zip(cases, answers, strict=True):
            tags: list[list[str]] = [[] for _ in case.parts]
            for name, start, stop in spans:
                for word in range(start, stop):
                    tags[word].append(f"{'B' if word == start else 'I'}-{name}")
            tagged.append(replace(case, label=tags))
        return (TRUST * self.target.encode(tagged)).astype(np.float32)

    def _schema(self) -> Schema:
        fields = {"text": {"type": "string", "maxLength": 200}, "type": {"enum": self.target.types}}
        entity = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        return {"type": "array", "items": entity}

    def _tie_to_words(self, window: CaseWindow, entities: Sequence[dict[str, str]]) -> list[Span]:
        """A phrase that occurs twice goes to its first free place, from where the entity before it began."""
        piece, finder = window.piece, Finder(window.prompt.text)
        starts = list(accumulate((len(word) + 1 for word in piece.words[:-1]), initial=-window.start))
        spans: list[Span] = []
        for entity in entities:
            free = []
            for match in finder.find_all(entity["text"]):
                first, last = bisect_right(starts, match.start) - 1, bisect_left(starts, match.end) - 1
                span = Span(entity["type"], int(piece.places[first]), int(piece.places[last]) + 1)
                if not any(self._collide(span, other) for other in spans):
                    free.append(span)
            if free:
                spans.append(next((span for span in free if spans and span.start >= spans[-1].start), free[0]))
        return spans

    def _collide(self, one: Span, other: Span) -> bool:
        return (self.target.exclusive or one.type == other.type) and one.start < other.stop and other.start < one.stop


def _spans_in(piece: Report, label: Label) -> list[Span]:
    return find_spans(label[place] for place in piece.places)

"""Phrases of one kind in plain texts, by the sparse learner's tagger."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dragon_baseline.learners.sparse.tags import NUMBER_FEATURES, TagModel
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import LabelType, Metric, Scoring
from dragon_baseline.task.spans import Span, find_spans
from dragon_baseline.task.tags import Tags
from dragon_baseline.text.entities import Words
from dragon_baseline.text.layout import Layout

KIND = "phrase"
TARGET = Tags(LabelType.TAGS, Scoring(Metric.MACRO_F1), [KIND])
LAYOUT = Layout(given_words=True, body=0, header=[], repeated=[], version=4)  # Saved models do not record it.


class PhraseTagger(NamedTuple):
    model: TagModel

    @classmethod
    def fit(
        cls, texts: Sequence[str], places: Sequence[Sequence[Sequence[int]]], patients: Sequence[int | None] = ()
    ) -> Self:
        """With `patients`, it keeps no word that only a few of them have."""
        cases = [
            Case("", words.words, [tags[0] for tags in words.tags([Span(KIND, *span) for span in spans])], 0, patient)
            for words, spans, patient in zip(map(Words.of, texts), places, patients or [None] * len(texts), strict=True)
        ]
        return cls(TagModel.fit(TARGET, LAYOUT, cases))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(TagModel(TARGET, LAYOUT, [stored], np.append(np.zeros(NUMBER_FEATURES), 10.0)))

    def to_bytes(self) -> bytes:
        return self.model.fields[0]

    def find(self, text: str) -> tuple[list[tuple[int, int]], float]:
        """The phrases' places, and the confidence in its least certain word."""
        words = Words.of(text)
        probabilities = self.model.predict_proba(cases := [Case("", words.words)])
        spans = map(words.to_characters, find_spans(self.model.target.decide(probabilities, cases)[0]))
        inside = probabilities.sum(axis=1)
        return sorted(span[1:] for span in spans), float(np.maximum(inside, 1 - inside).min(initial=1))

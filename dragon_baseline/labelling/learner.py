"""A quick model for one field. It trains in a moment on a few labels, so it can learn while a person labels.

Its core is the sparse learner's keyword model. For a number or phrases that only tells whether a report holds any, and
the sparse learner's other models find them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dragon_baseline.answers.answer import Answer
from dragon_baseline.errors import InputError
from dragon_baseline.extraction.ranking.document import Document
from dragon_baseline.extraction.ranking.readers import Labelled, Reader, is_ranked
from dragon_baseline.fields.field import Field, Kind, Value, is_empty
from dragon_baseline.fields.rows import OFFSETS
from dragon_baseline.labelling.values import Values
from dragon_baseline.learners.sparse.clauses import COLUMNS, Batch
from dragon_baseline.learners.sparse.keywords import KeywordModel, Keywords
from dragon_baseline.learners.sparse.numbers import NumberModel
from dragon_baseline.learners.sparse.phrases import PhraseTagger
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import LabelType, Metric, Scoring
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.text.dates import find_date_order
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.places import Place, find_number, find_passages

FEWEST_EXAMPLES = 2  # with something in them, before a model is any help
SURE = 0.9  # the confidence below which a suggestion is shown as a guess, and above which it may doubt a label
RELEVANT = 0.5  # the weight of words that a passage needs to be marked; the most telling word has 1
MOST_RANKED = 300  # reports that a reader of dates or rows trains on
MOST_READ_CHARACTERS = 300_000  # that a number or phrase reader trains on, which takes seconds


class Guess(NamedTuple):
    value: Value
    confidence: float  # for ranking; it is not calibrated


class NumberReader:
    def __init__(self, texts: Sequence[str], values: Sequence[float]) -> None:
        cases = [Case("", [text], float(value)) for text, value in zip(texts, values, strict=True)]
        epsilon = 0.1 * float(np.median(np.abs(values))) or 1.0
        target = Numbers.from_cases(LabelType.NUMBER, Scoring(Metric.RSMAPE, epsilon), cases)
        self._model = NumberModel.fit(target, Layout.from_cases(target.label_type, cases), cases)

    def read(self, texts: Sequence[str]) -> list[Guess]:
        candidates = self._model.predict_proba([Case("", [text]) for text in texts])[:, 0, 0]  # the heaviest is first
        return [Guess(float(f"{value:.6g}"), weight) for value, weight in candidates.tolist()]


class PhraseReader:
    def __init__(self, texts: Sequence[str], values: Sequence[list[list[int]]]) -> None:
        self._tagger = PhraseTagger.fit(texts, values)

    def read(self, texts: Sequence[str]) -> list[Guess]:
        return [Guess(list(map(list, spans)), confidence) for spans, confidence in map(self._tagger.find, texts)]


class RankedReader:
    """Of dates and rows. Its rules suggest answers before there is any label."""

    def __init__(self, field: Field, texts: Sequence[str], values: Sequence[Value]) -> None:
        self._order = None
        with suppress(InputError):  # Then a date has both readings, and the labels tell which is right.
            self._order = find_date_order(texts)
        reports = [
            Labelled(self._document(text), value, at)
            for at, (text, value) in enumerate(zip(texts, values, strict=True))
        ]
        self._reader = Reader.fit("", field, reports)

    def _document(self, text: str) -> Document:
        return Document([("", text)], order=self._order)

    def read(self, texts: Sequence[str]) -> list[Guess]:
        answers = (self._reader.answer(self._document(text)) for text in texts)
        return [Guess(with_offsets(answer), answer.confidence or 0.0) for answer in answers]

    def passage(self, text: str) -> tuple[int, int] | None:
        return place[1:] if (place := self._reader.answer(self._document(text)).place) else None


def with_offsets(answer: Answer) -> Value:
    """The page marks each row in the text."""
    if not isinstance(answer.value, list):
        return answer.value
    return [row.value | ({OFFSETS: list(row.place[1:])} if row.place else {}) for row in answer.items]


@dataclass(frozen=True)
class QuickModel:
    field: Field
    keywords: Keywords
    classifier: KeywordModel | None = None  # None while there is nothing to go by
    is_taught: bool = False  # the labels are enough to learn from, and not only the field's name
    reader: NumberReader | PhraseReader | RankedReader | None = None

    @property
    def kind(self) -> Kind:
        return self.field.kind

    @classmethod
    def fit(cls, field: Field, keywords: Keywords, batch: Batch, values: Sequence[Value]) -> "QuickModel":
        """Give the labels that matter most first, as a reader may not get to the last."""
        kind = field.kind
        filled = [index for index, value in enumerate(values) if not is_empty(value)]
        is_taught = len(filled) >= FEWEST_EXAMPLES and len(set(map(str, values))) > 1
        if kind is Kind.YES_NO:
            return cls(field, keywords, KeywordModel.fit(batch, values, keywords, classes=[False, True]), is_taught)
        if kind is Kind.CLASSES:
            return cls(field, keywords, KeywordModel.fit(batch, values, keywords) if is_taught else None, is_taught)
        is_enough = len(filled) >= FEWEST_EXAMPLES
        classifier = KeywordModel.fit(batch, [not is_empty(value) for value in values], keywords) if is_enough else None
        if is_ranked(field):
            ranked = RankedReader(field, batch.texts[:MOST_RANKED], values[:MOST_RANKED])
            return cls(field, keywords, classifier, is_enough, ranked)
        if not is_enough:
            return cls(field, keywords)
        useful = filled if kind is Kind.NUMBER else [*filled, *np.setdiff1d(range(len(values)), filled)]
        room = np.searchsorted(np.cumsum([len(batch.texts[index]) for index in useful]), MOST_READ_CHARACTERS)
        useful = useful[: max(int(room), 20)]
        reader = NumberReader if kind is Kind.NUMBER else PhraseReader
        return cls(
            field, keywords, classifier, True, reader([batch.texts[i] for i in useful], [values[i] for i in useful])
        )

    def guess(self, batch: Batch) -> list[Guess]:
        """Without a classifier, the guess is that the report holds nothing."""
        if isinstance(self.reader, PhraseReader | RankedReader):
            return self.reader.read(batch.texts)
        if self.classifier is None or not batch.texts:
            return [Guess([] if self.kind is Kind.ENTITIES else None, 0.0)] * len(batch.texts)
        classes = self.classifier.classes
        guesses = [Guess(classes[row.argmax()], float(row.max())) for row in self.classifier.probabilities(batch)]
        if self.reader is None:
            return guesses
        return [
            Guess(number.value, number.confidence * stated.confidence)
            if stated.value
            else Guess(None, stated.confidence)
            for stated, number in zip(guesses, self.reader.read(batch.texts), strict=True)
        ]

    def chances_of_finding(self, batch: Batch, usual: Value) -> np.ndarray:
        """For each text, the chance of another answer than the usual one. Without a model, all are in doubt."""
        if self.classifier is None or not batch.sizes:
            return np.full(len(batch.sizes), 0.25)
        is_other = [own != usual and not is_empty(own) for own in self.classifier.classes]
        return self.classifier.probabilities(batch) @ is_other

    def passage(self, text: str, value: Value) -> tuple[int, int] | None:
        """Where a reader should look. For a report that holds nothing, that is where it denies the thing."""
        if isinstance(self.reader, RankedReader):
            return self.reader.passage(text)
        passages, features = _passages_of(text)
        if not passages or self.kind is Kind.ENTITIES:
            return None
        scores = features @ self._relevance(value)
        if self.kind is Kind.NUMBER and value is not None:
            starts = [place.start for place in find_number([text], value)]
            scores += [100 * any(passage.start <= start < passage.end for start in starts) for passage in passages]
        best = int(scores.argmax())
        return (passages[best].start, passages[best].end) if scores[best] >= RELEVANT else None

    def _relevance(self, value: Value) -> np.ndarray:
        """Of each feature."""
        weights = np.zeros(COLUMNS)
        weights[self.keywords.columns] = self.keywords.weights
        if self.is_taught and (classifier := self.classifier):
            # By now it is known which words of the guideline name the field, and the others would mislead.
            is_topic = np.isin(self.keywords.columns, classifier.topic)
            weights[self.keywords.columns] = np.where(is_topic, 0.35, 0) + 0.2 * self.keywords.weights
            wanted = value if self.kind is Kind.CLASSES else True
            if not is_empty(wanted) and wanted in classifier.classes:
                learned = classifier.weights[:, classifier.classes.index(wanted)].clip(min=0)
                # Many weak words in a long sentence must not add up to a passage that says nothing.
                np.add.at(weights, classifier.columns % COLUMNS, (learned / max(learned.max(initial=0), 1e-9)) ** 2 / 2)
        if is_empty(value):
            weights[self.keywords.denied_columns] = weights[self.keywords.columns]
        return weights


@lru_cache(maxsize=64)
def _passages_of(text: str) -> tuple[list[Place], sparse.csr_matrix]:
    passages = list(find_passages([text]))
    return passages, Batch.of([passage.quote([text]) for passage in passages]).features


class Help(NamedTuple):
    """What the models offer the reader of one report, by field."""

    suggestions: Values
    guesses: list[str]  # the fields whose suggestion the model is not sure of
    passages: dict[str, tuple[int, int]]


def offer_help(models: Mapping[str, QuickModel], texts: Sequence[str]) -> list[Help]:
    batch, offered = Batch.of(texts), [Help({}, [], {}) for _ in texts]
    for name, model in models.items():
        for text, guess, own in zip(texts, model.guess(batch), offered, strict=True):
            if model.is_taught or is_ranked(model.field):
                own.suggestions[name] = guess.value
                if guess.confidence < SURE or not model.is_taught:
                    own.guesses.append(name)
            if passage := model.passage(text, guess.value):
                own.passages[name] = passage
    return offered

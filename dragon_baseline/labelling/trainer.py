"""Learn from a study's answers: what to ask next, how good the models are, and which labels look wrong."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Field, Value
from dragon_baseline.labelling.learner import SURE, Guess, Help, QuickModel, offer_help
from dragon_baseline.labelling.scores import FieldScore, score_field
from dragon_baseline.labelling.selection import Pool, fit_and_choose
from dragon_baseline.labelling.study import Step, Study
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.scoring.pairs import Pair
from dragon_baseline.tables.cells import class_key
from dragon_baseline.task.folds import cross_fit

QUEUE = 30  # reports that are chosen ahead, so that a reader never waits for the next round
PREPARED = 12  # of those
POOL_CHARACTERS = 6_000_000  # a larger study chooses from a random part, and from the reports with the fields' words
FIRST_POOL_CHARACTERS = 600_000
MOST_KEYWORD_REPORTS = 500  # for each field
MOST_EXAMPLES = 3_000
CURVE_STEPS = (10, 20, 35, 50, 75, 100, 150, 200, 300, 450, 700, 1000, 1500, 2200)
FOLDS, FEWEST_TO_DOUBT = 4, 20


@dataclass(frozen=True)
class Advice:
    schema: int = 0  # the version of the fields that it is for
    answer: int = 0  # the last one that it knows of
    models: dict[str, QuickModel] = field(default_factory=dict)
    queue: list[int] = field(default_factory=list)
    help: dict[int, Help] = field(default_factory=dict)  # for the first of the queue, to spare the server that work


class ScoreAtSize(NamedTuple):
    labels: int
    score: FieldScore


class Doubt(NamedTuple):
    report: int
    field: str
    label: Value
    guess: Guess


@dataclass(frozen=True)
class Assessment:
    schema: int = 0
    answer: int = 0
    curves: dict[str, list[ScoreAtSize]] = field(default_factory=dict)  # the last point is the present model's
    doubts: list[Doubt] = field(default_factory=list)  # the strongest first


def scored_labels(study: Study, name: str) -> dict[int, Value]:
    """The test reports that count for a field, which are those up to the first that is still to be asked.

    A later one may have been found by a search, so it is no random report until its turn has come.
    """
    labels = {}
    for report in study.test_reports:
        answer = study.answers.get(report)
        if answer and name in answer.values:
            labels[report] = answer.values[name]
        elif not study.is_done(report):
            break
    return labels


def score_guesses(study: Study, name: str, truth: Mapping[int, Value], guesses: Iterable[Value]) -> FieldScore:
    assert study.schema
    pairs = list(map(Pair, truth.values(), map(Answer, guesses), map(study.patient, truth)))
    return score_field(study.schema.fields[name], pairs)


def training_labels(study: Study, name: str) -> dict[int, Value]:
    """In the order in which they were last answered."""
    return {
        report: answer.values[name]
        for report, answer in study.answers.items()
        if name in answer.values and not answer.unsure and report not in study.test_reports
    }


def advise_from_words(study: Study, fields: dict[str, Field]) -> Advice:
    """Advice from the fields' own words and a small part of the study, for use until the trainer has better."""
    texts = _random_part(study, FIRST_POOL_CHARACTERS)
    reports, nothing = list(texts), dict.fromkeys(fields, (Batch.of([]), list[Value]()))
    done = [position for position, report in enumerate(reports) if study.is_done(report)]
    models, chosen = fit_and_choose(Pool(list(texts.values())), fields, nothing, QUEUE, without=done)
    return Advice(study.last_schema, 0, models, [reports[position] for position in chosen])


def _random_part(study: Study, characters: int) -> dict[int, str]:
    """Texts by report, without the test reports. Those that are done only fill up, to show how rare each word is."""
    texts = {}
    for report in sorted(study.shuffled[study.about.test_reports :], key=study.is_done):
        texts[report] = study.report(report).text
        if (characters := characters - len(texts[report])) < 0:
            break
    return texts


class Trainer:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._pool, self._pooled, self._pooled_for = Pool([]), list[int](), (0, 0)
        self._batches: dict[int, Batch] = {}
        self._earlier: dict[tuple[str, int], tuple[list, QuickModel]] = {}  # the models behind the curves
        self._advice = Advice()

    @property
    def _fields(self) -> dict[str, Field]:
        return self.study.schema.fields if self.study.schema else {}

    def advise(self) -> Advice:
        study = self.study
        study.refresh()
        if not self._fields:
            return self._advice
        done = [position for position, report in enumerate(self._pooled) if study.is_done(report)]
        if self._pooled_for[0] != study.last_schema or len(done) > self._pooled_for[1]:
            self._fill_pool()
            done = [position for position, report in enumerate(self._pooled) if study.is_done(report)]
        labels = {name: self._examples(name) for name in self._fields}
        examples = {name: (self._batch(own), list(own.values())) for name, own in labels.items()}
        turn = max(map(len, labels.values()))
        models, chosen = fit_and_choose(self._pool, self._fields, examples, QUEUE, without=done, turn=turn)
        queue = [self._pooled[at] for at in chosen]
        offered = offer_help(models, [self._pool.batch.texts[at] for at in chosen[:PREPARED]])
        self._advice = Advice(
            study.last_schema, study.last_answer, models, queue, dict(zip(queue, offered, strict=False))
        )
        return self._advice

    def review(self) -> Assessment:
        """Assess the models of the last advice. This takes several times as long as that did."""
        models = self._advice.models
        curves = {name: self._curve(name, model) for name, model in models.items()}
        doubts = [doubt for name, model in models.items() for doubt in self._doubts(name, model)]
        doubts.sort(key=lambda doubt: -doubt.guess.confidence)
        return Assessment(self._advice.schema, self._advice.answer, curves, doubts)

    def _fill_pool(self) -> None:
        study = self.study
        texts = _random_part(study, POOL_CHARACTERS)
        if is_part := len(texts) < study.about.reports - study.about.test_reports:
            texts |= self._with_rare_keywords(texts.values())
        self._pool, self._pooled, self._earlier = Pool(list(texts.values())), list(texts), {}
        done = sum(map(study.is_done, texts))
        # A part of the study is renewed once a quarter of its open reports is used up.
        self._pooled_for = study.last_schema, done + (len(texts) - done) // 4 if is_part else len(texts)

    def _with_rare_keywords(self, sample: Iterable[str]) -> dict[int, str]:
        """Search the whole study for the words of the fields that a random part has too few of."""
        lowered = [text.lower() for text in sample]
        stems: dict[str, str] = {}
        for name, own in self._fields.items():
            words = re.findall(r"[^\W\d_]{4,}", " ".join([name, *own.also_called, *own.choices, own.description]))
            for stem in islice(dict.fromkeys(word[:8].lower() for word in words), 8):
                if sum(stem in text for text in lowered) < MOST_KEYWORD_REPORTS / 5:
                    stems[stem] = name
        found: dict[int, str] = {}
        by_field: Counter[str] = Counter()
        for report, _, text in self.study.reports() if stems else ():
            lower = text.lower()
            names = {name for stem, name in stems.items() if stem in lower and by_field[name] < MOST_KEYWORD_REPORTS}
            if names and report not in self.study.test_reports:
                found[report] = text
                by_field.update(names)
        return found

    def _examples(self, name: str) -> dict[int, Value]:
        """The latest first."""
        return dict(islice(reversed(training_labels(self.study, name).items()), MOST_EXAMPLES))

    def _batch(self, reports: Iterable[int]) -> Batch:
        reports = list(reports)
        self._batches |= {r: Batch.of([self.study.report(r).text]) for r in reports if r not in self._batches}
        return Batch.joined([self._batches[report] for report in reports])

    def _fit(self, like: QuickModel, examples: Sequence[tuple[int, Value]]) -> QuickModel:
        batch = self._batch(report for report, _ in examples)
        return QuickModel.fit(like.kind, like.keywords, batch, [value for _, value in examples])

    def _curve(self, name: str, model: QuickModel) -> list[ScoreAtSize]:
        """Models of the first so many labels, all scored on today's test reports, so that the points compare."""
        examples, truth = list(self._examples(name).items())[::-1], scored_labels(self.study, name)
        models = {}
        for size in [size for size in CURVE_STEPS if size < len(examples)] if truth else []:
            first = examples[:size]
            if self._earlier.get((name, size), [None])[0] != first:
                self._earlier[name, size] = first, self._fit(model, first)
            models[size] = self._earlier[name, size][1]
        tested = self._batch(truth)
        return [
            ScoreAtSize(size, score_guesses(self.study, name, truth, (guess.value for guess in own.guess(tested))))
            for size, own in (models | {len(examples): model}).items()
        ]

    def _doubts(self, name: str, model: QuickModel) -> list[Doubt]:
        """Labels that a model of the other labels firmly contradicts.

        Test reports are never doubted: mending only the labels that the model dislikes would flatter its score.
        """
        examples = self._examples(name)
        return [
            Doubt(report, name, examples[report], guess)
            for report, guess in (self.cross_fit(name, model) if len(examples) >= FEWEST_TO_DOUBT else {}).items()
            if guess.confidence >= SURE and not self._fields[name].agree(examples[report], guess.value)
            if self.study.answers[report].step not in (Step.CHECK, Step.SETTLE)
        ]

    def cross_fit(self, name: str, model: QuickModel) -> dict[int, Guess]:
        """For each labelled report, the guess of such a model that has not seen its patient."""
        examples = list(self._examples(name).items())
        folds = [
            zlib.crc32(class_key(self.study.patient(r) or str(r)).encode(errors="replace")) % FOLDS for r, _ in examples
        ]

        def guess(others: np.ndarray, own: np.ndarray) -> list[Guess]:
            return self._fit(model, [examples[at] for at in others]).guess(self._batch(examples[at][0] for at in own))

        return dict(zip(dict(examples), cross_fit(np.array(folds), guess), strict=True))

"""Learn from a study's answers: what to ask next, how good the models are, and which labels look wrong."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from dragon_baseline.fields.field import Field, Value
from dragon_baseline.labelling.holding_out import held_out, scored_labels, training_labels
from dragon_baseline.labelling.learner import SURE, Guess, Help, QuickModel, offer_help
from dragon_baseline.labelling.readings import Step
from dragon_baseline.labelling.sampling import find_priorities, find_strata
from dragon_baseline.labelling.scores import FieldScore, Sample, Scorer, usual_answer
from dragon_baseline.labelling.selection import Pool, fit_and_choose
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.verdicts import Verdict, judge
from dragon_baseline.learners.sparse.clauses import Batch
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
CLEAR_GAIN = 0.01  # in F1, which the last third of the labels must add in nearly all draws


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


class FieldProgress(NamedTuple):
    curve: list[ScoreAtSize]  # the last point is the present model's
    verdict: Verdict


class Doubt(NamedTuple):
    report: int
    field: str
    label: Value
    guess: Guess


@dataclass(frozen=True)
class Assessment:
    schema: int = 0
    answer: int = 0
    progress: dict[str, FieldProgress] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)  # the strongest first
    priorities: np.ndarray | None = None  # for drawing the next test reports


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
        expected = {name: self.expected(name, model) for name, model in models.items()}
        progress = {name: self._progress(name, model, expected[name]) for name, model in models.items()}
        strata = [find_strata(own) for own in expected.values() if own.size]
        doubts = [doubt for name, model in models.items() for doubt in self._doubts(name, model)]
        doubts.sort(key=lambda doubt: -doubt.guess.confidence)
        return Assessment(
            self._advice.schema, self._advice.answer, progress, doubts, find_priorities(strata) if strata else None
        )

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
        return QuickModel.fit(like.field, like.keywords, batch, [value for _, value in examples])

    @cached_property
    def _tests(self) -> Batch:
        return Batch.of([self.study.report(report).text for report in self.study.test_reports])

    def _usual(self, name: str) -> Value:
        return usual_answer(self._fields[name], list(self._examples(name).values()))

    def expected(self, name: str, model: QuickModel) -> np.ndarray:
        """For each test report, the model's chance that it has something to find."""
        return model.chances_of_finding(self._tests, self._usual(name))

    def scorer(self, name: str, expected: np.ndarray) -> tuple[Scorer, list[int]]:
        """For the answers to the test reports that it gives too."""
        study, labels, counting = self.study, scored_labels(self.study, name), held_out(self.study, name)
        places = {report: at for at, report in enumerate(counting)}
        sample = Sample(
            self._fields[name],
            self._usual(name),
            truth=[value for value, _ in labels.values()],
            chances=np.array([chance for _, chance in labels.values()]),
            patients=list(map(study.patient, labels)),
            places=np.array([places[report] for report in labels], dtype=int),
            expected=expected[[report in counting for report in study.test_reports]],
        )
        return Scorer(sample), list(labels)

    def _progress(self, name: str, model: QuickModel, expected: np.ndarray) -> FieldProgress:
        """Models of the first so many labels, all scored on today's test reports, so that the points compare."""
        examples, (scorer, reports) = list(self._examples(name).items())[::-1], self.scorer(name, expected)
        models = {}
        for size in [size for size in CURVE_STEPS if size < len(examples)] if reports else []:
            first = examples[:size]
            if self._earlier.get((name, size), [None])[0] != first:
                self._earlier[name, size] = first, self._fit(model, first)
            models[size] = self._earlier[name, size][1]
        tested = self._batch(reports)
        guesses = {
            size: [one.value for one in own.guess(tested)] for size, own in (models | {len(examples): model}).items()
        }
        curve = [ScoreAtSize(size, scorer.score(own)) for size, own in guesses.items()]
        earlier = max((size for size in models if 3 * size <= 2 * len(examples)), default=len(examples))
        gains = scorer.draws(guesses[len(examples)]) - scorer.draws(guesses[earlier])
        verdict = judge(
            self._fields[name],
            [value for _, value in examples],
            self._usual(name),
            curve[-1].score,
            is_rising=bool(np.quantile(gains, 0.025) > CLEAR_GAIN),
            tests_left=sum(not self.study.is_done(report) for report in held_out(self.study, name)),
        )
        return FieldProgress(curve, verdict)

    def _doubts(self, name: str, model: QuickModel) -> list[Doubt]:
        """Labels that a model of the other labels firmly contradicts.

        Test reports are never doubted: mending only the labels that the model dislikes would flatter its score.
        """
        examples = self._examples(name)
        return [
            Doubt(report, name, examples[report], guess)
            for report, guess in (self._cross_fit(name, model) if len(examples) >= FEWEST_TO_DOUBT else {}).items()
            if guess.confidence >= SURE and not self._fields[name].agree(examples[report], guess.value)
            if self.study.answers[report].step not in (Step.CHECK, Step.SETTLE)
        ]

    def _cross_fit(self, name: str, model: QuickModel) -> dict[int, Guess]:
        """For each labelled report, the guess of such a model that has not seen its patient."""
        examples = list(self._examples(name).items())
        folds = [
            zlib.crc32(class_key(self.study.patient(r) or str(r)).encode(errors="replace")) % FOLDS for r, _ in examples
        ]

        def guess(others: np.ndarray, own: np.ndarray) -> list[Guess]:
            return self._fit(model, [examples[at] for at in others]).guess(self._batch(examples[at][0] for at in own))

        return dict(zip(dict(examples), cross_fit(np.array(folds), guess), strict=True))

"""Tags from conditional random fields (CRFs): one for each group of types that never overlap."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pycrfsuite
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import find_shared
from dragon_baseline.task.cases import Case, patients_of
from dragon_baseline.task.spans import runs_of
from dragon_baseline.task.tags import BEGIN, NEGLIGIBLE, OUTSIDE, Tags
from dragon_baseline.text.anchors import STYLES
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.report import Report, shape

CRF_PARAMETERS = {"c1": 0.03, "c2": 0.03, "max_iterations": 60, "feature.possible_transitions": True}
REACH = 7  # words back that a cue can have an effect
# Passages without an entity are thinned to about this many words, or to as many as the others have.
BACKGROUND_WORDS = 20_000
NUMBER_FEATURES = 2 * len(STYLES) + 3  # as `_number_features` gives them
LEAST_GUIDE = 0.01  # the lowest probability of another model that counts as a feature

Features = list[str] | dict[str, float]  # of a word


@dataclass
class TagModel:
    target: Tags
    layout: Layout
    fields: list[bytes]  # CRFsuite models, whose tags are `O` or a state and the index of a base
    numbering: np.ndarray  # weights of `_number_features`, a bias for each number, and one for all

    @staticmethod
    def training_cost(target: Tags) -> float:
        """Relative to splitting the text into words."""
        return 29 + (3 if target.exclusive else 10) * len(target.bases)

    @classmethod
    def fit(cls, target: Tags, layout: Layout, train: Sequence[Case], guide: sparse.csr_array | None = None) -> Self:
        """`guide` is another model's probabilities for cases that were new to it. Predicting then needs one."""
        reports = layout.reports(train)
        factorised = [target.factorise(case) for case in train]
        states = [own[report.places] for (own, _), report in zip(factorised, reports, strict=True)]
        numbers = [own[report.places] for (_, own), report in zip(factorised, reports, strict=True)]
        described = partial(_training_stretches, reports, states, _by_case(guide, train))
        patients, shared = patients_of(train), None
        if None not in patients:  # the features are made twice, as all of them at once would fill the memory
            shared = find_shared((patients[case], chain.from_iterable(words)) for case, words, _ in described())
        stretches = [(pycrfsuite.ItemSequence(_keep(words, shared)), own) for _, words, own in described()]
        fields = [_fit_field(stretches, group) for group in _group_bases(np.concatenate(states))]
        return cls(target, layout, fields, _fit_numbering(target, reports, states, numbers))

    def predict_proba(self, cases: Sequence[Case], guide: sparse.csr_array | None = None) -> sparse.csr_array:
        taggers = [pycrfsuite.Tagger() for _ in self.fields]
        for tagger, field in zip(taggers, self.fields, strict=True):
            tagger.open_inmemory(field)
        probabilities = []
        for case, report, own_guide in zip(cases, self.layout.reports(cases), _by_case(guide, cases), strict=True):
            bases = np.zeros((len(report.words), len(self.target.bases), 2))
            features = pycrfsuite.ItemSequence(_describe_words(report, report.passages, own_guide))
            for tagger in taggers if report.words else []:
                _add_marginals(tagger, features, bases)
            clues = _number_features(self.target, report, bases[:, :, BEGIN])
            weights, biases, intercept = np.split(self.numbering, [clues.shape[-1], -1])
            probabilities.append(
                self.target.distribution(case, report.places, bases, expit(clues @ weights + biases + intercept))
            )
        return self.target.concatenate(probabilities)

    def save(self, folder: Path) -> None:
        fields = {f"field{index}": np.frombuffer(field, np.uint8) for index, field in enumerate(self.fields)}
        save_fields(folder / "tags", numbering=self.numbering, fields=len(fields), **fields)

    @classmethod
    def load(cls, folder: Path, target: Tags, layout: Layout) -> Self:
        saved = load_fields(folder / "tags")
        fields = [saved[f"field{index}"].tobytes() for index in range(saved["fields"])]
        return cls(target, layout, fields, saved["numbering"])


def _by_case(guide: sparse.csr_array | None, cases: Sequence[Case]) -> list[sparse.csr_array | None]:
    ends = np.cumsum([0, *(len(case.parts) for case in cases)])
    return [None if guide is None else guide[start:stop] for start, stop in pairwise(ends)]


def _describe_words(report: Report, passages: Sequence[range], guide: sparse.csr_array | None) -> list[Features]:
    words = [*report.masked, "", ""]
    shapes = [*map(shape, report.words), "", ""]

    read = _describe_reading(report) if report.has_reading else [[]] * len(report.words)

    def describe(at: int, passage: range) -> list[str]:
        word = report.lower[at]
        further_back = words[max(at - REACH, passage.start) : max(at - 2, 0)]
        return [
            "bias",
            f"is {word}",
            f"shape {shapes[at]}",
            *(f"opens {word[:size]}" for size in (3, 5)),
            *(f"ends {word[-size:]}" for size in (2, 4)),
            *(f"{offset:+} {words[at + offset]}" for offset in (-2, -1, 1, 2)),
            *(f"{offset:+} shape {shapes[at + offset]}" for offset in (-1, 1)),
            f"after-two {words[at - 2]} {words[at - 1]}",
            f"with-last {words[at - 1]} {words[at]}",
            f"with-next {words[at]} {words[at + 1]}",
            f"next-ends {words[at + 1][-3:]}",
            f"passage {words[passage.start]}",
            *(f"< {earlier}" for earlier in dict.fromkeys(further_back)),
            *read[at],
        ]

    if guide is None:
        return [describe(at, passage) for passage in passages for at in passage]
    rows = guide.tolil()

    def suggested(at: int) -> dict[str, float]:
        chances = zip(rows.rows[report.places[at]], rows.data[report.places[at]], strict=True)
        return {f"guide {tag}": math.log(chance / LEAST_GUIDE) for tag, chance in chances if chance > LEAST_GUIDE}

    return [dict.fromkeys(describe(at, passage), 1.0) | suggested(at) for passage in passages for at in passage]


def _describe_reading(report: Report) -> list[list[str]]:
    """For each word its section and its context, and whether that context begins or ends beside it."""
    contexts = [0, *report.contexts.tolist(), 0]
    return [
        [f"role {role}", f"said {own}", f"said {before} {own}", f"said {own} then {after}"]
        for role, before, own, after in zip(report.roles.tolist(), contexts, contexts[1:], contexts[2:], strict=False)
    ]


def _training_stretches(
    reports: Sequence[Report], states: Sequence[np.ndarray], guides: Sequence[sparse.csr_array | None]
) -> Iterator[tuple[int, list[Features], np.ndarray]]:
    """Runs of passages, each with the position of its case: all that have an entity, and a random share of the rest."""
    tagged = [
        np.array([(own[passage] != OUTSIDE).any() for passage in report.passages], dtype=bool)
        for report, own in zip(reports, states, strict=True)
    ]
    lengths = np.array([len(passage) for report in reports for passage in report.passages])
    telling = lengths[np.concatenate(tagged)].sum()
    share = max(BACKGROUND_WORDS, telling) / max(lengths.sum() - telling, 1)
    random = np.random.default_rng(0)
    for case, (report, own_states, has_entity, guide) in enumerate(zip(reports, states, tagged, guides, strict=True)):
        runs = [report.passages[a:b] for a, b in runs_of(has_entity | (random.random(len(has_entity)) < share))]
        rows = iter(_describe_words(report, [passage for run in runs for passage in run], guide))
        for run in runs:
            states_of_run = own_states[run[0].start : run[-1].stop]
            yield case, list(islice(rows, len(states_of_run))), states_of_run


def _keep(words: list[Features], shared: set[str] | None) -> list[Features]:
    if shared is None:
        return words
    weighted = (own if isinstance(own, dict) else dict.fromkeys(own, 1.0) for own in words)
    return [{name: weight for name, weight in own.items() if name in shared} for own in weighted]


def _group_bases(states: np.ndarray) -> list[list[int]]:
    inside = sparse.csr_matrix(states != OUTSIDE, dtype=np.int32)
    overlaps = (inside.T @ inside).toarray()
    groups: list[list[int]] = []
    for base in np.flatnonzero(overlaps.diagonal()).tolist():
        # A field's cost grows with the square of its tags.
        free = next((group for group in groups if len(group) < 24 and not overlaps[base, group].any()), None)
        if free is None:
            groups.append([base])
        else:
            free.append(base)
    return groups


def _fit_field(stretches: Sequence[tuple[pycrfsuite.ItemSequence, np.ndarray]], group: list[int]) -> bytes:
    trainer = pycrfsuite.Trainer(params=CRF_PARAMETERS, verbose=False)
    for features, states in stretches:
        own = states[:, group]
        pairs = zip(own.min(axis=1).tolist(), own.argmin(axis=1).tolist(), strict=True)
        trainer.append(features, ["O" if state == OUTSIDE else f"{state}{group[at]}" for state, at in pairs])
    with tempfile.TemporaryDirectory() as scratch:
        trainer.train(f"{scratch}/field")
        return Path(scratch, "field").read_bytes()


def _add_marginals(tagger: pycrfsuite.Tagger, features: pycrfsuite.ItemSequence, bases: np.ndarray) -> None:
    tagger.set(features)
    tags = [(tag, int(tag[1:]), int(tag[0])) for tag in tagger.labels() if tag != "O"]
    knows_outside = len(tags) < len(tagger.labels())
    for word in range(len(bases)):
        if not knows_outside or tagger.marginal("O", word) < 1 - NEGLIGIBLE:
            for tag, base, state in tags:
                bases[word, base, state] = tagger.marginal(tag, word)


def _number_features(target: Tags, report: Report, begins: np.ndarray) -> np.ndarray:
    """Shaped [words, numbers, features]: whether the number is the numeral above a word, or its entity's rank."""
    opened = np.cumsum(begins > 0.5, axis=0)
    latest = np.maximum.accumulate(np.where(begins.max(axis=1, initial=0) > 0.5, np.arange(len(begins)), 0))
    rank = opened[latest, begins[latest].argmax(axis=1)] if target.numbers else latest
    by_rank = rank[:, None, None] == report.anchors.numerals_of(target.numbers)
    unnumbered = report.anchors.numerals[:, :2].sum(axis=1) == 0
    lowest = unnumbered[:, None, None] & (np.arange(len(target.numbers)) == 0)[:, None]
    return np.concatenate([report.anchors.agreement(target.numbers), by_rank, lowest], axis=-1)


def _fit_numbering(
    target: Tags, reports: Sequence[Report], states: Sequence[np.ndarray], numbers: Sequence[np.ndarray]
) -> np.ndarray:
    clues = np.concatenate(
        [
            _number_features(target, report, own == BEGIN)[numbered.any(axis=1)]
            for report, own, numbered in zip(reports, states, numbers, strict=True)
        ]
    )
    wanted = np.concatenate([own[own.any(axis=1)] for own in numbers]).ravel()
    count = len(target.numbers)
    if wanted.all():  # no numbers, or always the same
        return np.append(np.zeros(clues.shape[-1] + count), 10.0)
    which = sparse.vstack([sparse.eye(count) * 0.3] * len(clues))
    fit = LogisticRegression(C=10).fit(sparse.hstack([clues.reshape(len(wanted), -1), which]), wanted)
    return np.concatenate([fit.coef_[0, :-count], 0.3 * fit.coef_[0, -count:], fit.intercept_])

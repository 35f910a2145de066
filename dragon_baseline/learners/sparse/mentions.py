"""Classes from where a report mentions their names, such as `T3` in `pT3N1`.

All classes and slots share the weights. A few cases thus teach what a mention is worth, for rare classes too.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import Vocabulary
from dragon_baseline.task.classes import Classes
from dragon_baseline.text.report import Report
from dragon_baseline.text.standing import OF_CONTEXT

PENALTY = 1.0
MOST_NAMES, MOST_QUICK_NAMES = 300, 100  # each one is a search through every report
MOST_MENTIONS = 20  # of one name, from the end of the report
STEM = 6  # letters
AROUND = 30  # characters in which to look for the words around a mention
PIECE = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)?")
LOOKALIKES = {"0": "[0Oo]", "1": "[1lI]"}  # as scanning or typing turns them out

Mentions = list[list[str]]  # of one report: the features of each class of each slot, with slots padded alike


def has_names(target: Classes, *, quick: bool) -> bool:
    return not target.label_type.is_binary and target.shares.size <= (MOST_QUICK_NAMES if quick else MOST_NAMES)


def find_mentions(target: Classes, report: Report) -> Mentions:
    mentions: Mentions = []
    for names in target.names:
        found = [list(_pattern(str(name)).finditer(report.text))[-MOST_MENTIONS:] for name in names]
        ends = sorted(own[-1].end() for own in found if own)
        for name, own in zip(names, found, strict=True):
            features = [feature for match in own for feature in _describe(match, str(name))]
            features += [feature for match in own for feature in _describe_context(match, report)]
            features += [f"at least {count}" for count in (1, 2, 4) if len(own) >= count]
            features += [f"one of {min(len(ends), 3)}", f"is last {own[-1].end() == ends[-1]}"] if own else []
            features += _words_of_name(str(name), report)
            mentions.append(list(dict.fromkeys(features)))
        mentions += [[]] * (target.shares.shape[1] - len(names))
    return mentions


@dataclass(frozen=True)
class MentionModel:
    """A conditional logit: each class of a slot gets a score from its own mentions."""

    target: Classes
    vocabulary: Vocabulary
    weights: np.ndarray

    @classmethod
    def fit(
        cls, target: Classes, mentions: Sequence[Mentions], patients: Sequence[int | None], truth: np.ndarray
    ) -> Self:
        rows = [row for own in mentions for row in own]
        vocabulary = Vocabulary.from_rows(rows, [patient for patient in patients for _ in mentions[0]], fewest=3)
        features, is_right = vocabulary.counts(rows), truth[..., None] == np.arange(target.shares.shape[1])

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            chances = _chances(target, features, weights)
            loss = PENALTY / 2 * weights @ weights - np.log(chances[is_right] + 1e-12).sum()
            return loss, PENALTY * weights + features.T @ (chances - is_right).ravel()

        start = np.zeros(features.shape[1])
        return cls(target, vocabulary, minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-5).x)

    def predict_proba(self, mentions: Sequence[Mentions]) -> np.ndarray:
        return _chances(self.target, self.vocabulary.counts(row for own in mentions for row in own), self.weights)

    def save(self, folder: Path) -> None:
        save_fields(folder / "mentions", vocabulary=self.vocabulary.names, weights=self.weights)

    @classmethod
    def load(cls, folder: Path, target: Classes) -> Self:
        saved = load_fields(folder / "mentions")
        return cls(target, Vocabulary(saved["vocabulary"]), saved["weights"])


def _chances(target: Classes, features: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    prior = np.where(target.shares > 0, np.log(target.shares + 1e-12), -np.inf)
    return softmax(prior + (features @ weights).reshape(-1, *prior.shape), axis=-1)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    pieces = PIECE.findall(name)[:8]
    if not pieces:
        return re.compile(re.escape(name) or "(?!)")
    if len(pieces) == 2 and len(pieces[0]) <= 2 and pieces[0].isalpha() and pieces[1].isdigit():
        # A code may follow a few small letters. Without those, a lookalike would make `NO` a mention of `N0`.
        letters, digits = pieces
        scanned = "".join(LOOKALIKES.get(digit, digit) for digit in digits)
        spellings = rf"[a-z]{{1,2}}{letters} ?{scanned}(?![a-z]{{2}})|{letters} {digits}|(?i:[a-z]?{letters}{digits})"
        return re.compile(rf"(?<![A-Za-z])(?:{spellings})(?!\d)")
    stems = [
        rf"(?<!\d)(?<!\d[.,]){re.escape(piece)}(?![.,]?\d)"
        if piece[0].isdigit()
        else rf"(?<![a-z]){piece[:STEM]}" + ("[a-z]*" if len(piece) > 3 else "(?![a-z])")
        for piece in pieces
    ]
    return re.compile(r"[\W_]{0,3}".join(stems), re.IGNORECASE)


def _describe(match: re.Match[str], name: str) -> Iterator[str]:
    text = match.string
    before = ["", "", *PIECE.findall(text[max(match.start() - AROUND, 0) : match.start()].lower())]
    after = [*PIECE.findall(text[match.end() : match.end() + AROUND].lower()), ""]
    before, after = (["0" if word[:1].isdigit() else word for word in words] for words in (before, after))
    yield f"as {re.sub(re.escape(name), '*', match[0])}"
    yield f"-1 {before[-1]}"
    yield f"-2 {before[-2]}"
    yield f"+1 {after[0]}"


def _describe_context(match: re.Match[str], report: Report) -> list[str]:
    if not report.has_reading:
        return []
    word = int(report.offsets.searchsorted(match.start(), side="right")) - 1
    return [f"role {report.roles[word]}", f"standing {OF_CONTEXT[report.contexts[word]]}"]


def _words_of_name(name: str, report: Report) -> list[str]:
    """A name of several words is seldom quoted whole."""
    words = [word for word in PIECE.findall(name) if len(word) > 3]
    found = sum(bool(_pattern(word).search(report.text)) for word in words) if len(words) > 1 else 0
    return [f"words {third}/3" for third in range(1, 4) if found and 3 * found >= third * len(words)]

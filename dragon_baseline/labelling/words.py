"""The features of the quick models: a text's words, with those that it denies kept apart."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from dragon_baseline.tables.schema import Field

COLUMNS = 2**18
CLAUSE_END = re.compile(r"[;:!?\n]|\.(?!\d)|\b(?:but|maar|aber|mais|pero)\b")
WORD = re.compile(r"[^\W\d_]+|\d+")
# English, Dutch, German, French and Spanish. In another language the models learn without them, and more slowly.
DENIES_BACKWARDS = {
    *("not", "absent", "resolved", "gone", "ruled", "niet", "afwezig", "verdwenen", "uitgesloten"),
    *("nicht", "ausgeschlossen", "absente", "ausente"),
}
DENIES = DENIES_BACKWARDS | {
    *("no", "without", "negative", "neither", "nor", "geen", "zonder", "noch", "negatief"),
    *("kein", "keine", "keinen", "keiner", "ohne", "pas", "sans", "aucun", "aucune", "absence", "sin", "ausencia"),
}
DENIED = "-"


def find_features(text: str, *, denials: bool = True) -> list[str]:
    """
    >>> find_features("No edema. Grade 2")
    ['no*', 'no', '-edema*', '-edema', 'grade*', 'grade', 'grade 2']
    """
    features: list[str] = []
    for clause in CLAUSE_END.split(text.lower()):
        words = WORD.findall(clause)
        denied_from = _denied_from(words) if denials and not DENIES.isdisjoint(words) else len(words)
        for at, word in enumerate(words):
            mark = DENIED if at >= denied_from else ""
            if word.isdecimal():  # alone it says little, unlike the 2 of `grade 2`
                features.append(f"{mark}{words[at - 1][:5] if at else ''} {word[:3]}")
            else:
                features += _forms(word, mark)
    return features


def _denied_from(words: Sequence[str]) -> int:
    at = next(at for at, word in enumerate(words) if word in DENIES)
    # `Effusion is not seen` denies what came before.
    return 0 if words[at] in DENIES_BACKWARDS and at >= len(words) - 2 else at + 1


@lru_cache(maxsize=200_000)
def _forms(word: str, mark: str) -> tuple[str, ...]:
    """A short and a long stem, and the end of what may be a compound, as in `Pleuraerguss`."""
    stems = f"{mark}{word[:5]}*", f"{mark}{word[:8]}"
    return (*stems, f"{mark}*{word[-6:]}") if len(word) > 10 else stems


def to_matrix(rows: Iterable[Iterable[str]]) -> sparse.csr_matrix:
    """Whether each row has each feature. Hashing gives a feature the same column in every process."""
    hasher = FeatureHasher(COLUMNS, input_type="string", alternate_sign=False)
    # The hasher refuses an empty list of rows.
    return sparse.csr_matrix(hasher.transform([[], *rows]))[1:].sign()


def describe(texts: Iterable[str]) -> sparse.csr_matrix:
    return to_matrix(set(find_features(text)) for text in texts)


def keywords(name: str, field: Field) -> sparse.csr_matrix:
    """One row of weights: how surely a field is about each word, before any report is labelled."""
    described = [feature for feature in find_features(field.description) if not feature.startswith(DENIED)]
    named = find_features(". ".join([name, *field.also_called, *field.choices]), denials=False)
    # Most words of a long guideline are about how to label, and not about what.
    weight = min(1.0, (6 / max(len(described), 1)) ** 0.5)
    return to_matrix([named]).maximum(weight * to_matrix([described]))

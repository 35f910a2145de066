"""The words beside a value: whether they name its field, and which they are."""

from collections.abc import Sequence
from functools import lru_cache

from dragon_baseline.extraction.ranking.document import Document, Span
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.text.cues import words_of
from dragon_baseline.text.measurements import is_telling
from dragon_baseline.text.sites import event_of, words_for
from dragon_baseline.text.terms import fold, likeness

NEAR = 8  # words


@lru_cache(maxsize=1000)
def topic_words(query: Query) -> list[str]:
    """The `operation` of `the date of the operation`. A word such as `date` or `diameter` tells nothing apart."""
    words = words_of(" ".join([query.subject, *query.field.also_called]))
    return [word for word in dict.fromkeys(words) if is_telling(word) and word not in words_for("value")]


def naming(document: Document, topic: Sequence[str], value: Span, within: Span) -> float:
    """From 0 to 1: how well a word near the value names the topic. One before it counts for more than one after it."""
    before, after = document.tokens((within[0], value[0]))[::-1], document.tokens((value[1], within[1]))
    near = [*((one, 1 - 0.04 * at) for at, one in enumerate(before[:15])), *((one, 0.7) for one in after[:NEAR])]
    return max((_likeness(word, one.word) * weight for word in topic for one, weight in near), default=0.0)


def _likeness(wanted: str, word: str) -> float:
    return float(event_of(wanted) == event_of(word)) if event_of(wanted) else likeness(fold(wanted), fold(word))


def around(document: Document, value: Span, within: Span) -> list[str]:
    """Features: first the two neighbours, then the words further off."""
    before, after = document.stems((within[0], value[0]))[-NEAR:], document.stems((value[1], within[1]))[:NEAR]
    neighbours = [f"after {''.join(before[-1:])}", f"before {''.join(after[:1])}"]
    return [*neighbours, *(f"< {stem}" for stem in before), *(f"> {stem}" for stem in after)]

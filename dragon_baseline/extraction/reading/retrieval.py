"""Find the passages that speak of a field, by their characters and by their meaning."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import ChoiceMention, Query, Term
from dragon_baseline.extraction.reading.words import content_words, likeness
from dragon_baseline.fields.field import Kind
from dragon_baseline.text.units import Amount, find_amounts

# A passage is retrieved if it has this share of a term's words, or this similarity in meaning.
WEAKEST_COVERAGE, WEAKEST_SIMILARITY = 0.34, 0.45
# A line of a form that was not filled in says nothing of its field.
LEFT_OPEN = re.compile(
    r"(?i)^[^:]*: *(?:n/?a|n\.?v\.?t|unknown|onbekend|unbekannt|keine angabe"
    r"|niet (?:vermeld|te beoordelen|van toepassing)"
    r"|nicht (?:angegeben|beurteilbar)|(?:can)?not (?:be )?(?:specified|stated|reported|given|applicable|assessed|done"
    r"|determined|evaluated|performed))?\W*$"
)

Value = str | float | None  # None is `not stated`


@dataclass(frozen=True, eq=False)
class Hit:
    passage: Passage
    vector: np.ndarray  # the passage's embedding
    position: int  # in the report
    coverage: float  # the largest share that it has of the words of one of the field's terms
    similarity: float  # in meaning
    relevance: float  # from both characters and meaning, up to about 2
    choices: list[ChoiceMention]
    amounts: list[Amount]


class Retrieved(NamedTuple):
    """One field of one report, as readers get it."""

    query: Query
    hits: list[Hit]  # best first


class Support(NamedTuple):
    probability: float
    quote: str = ""


# What a reader makes of a field. The probabilities sum to less than 1 as far as it cannot tell.
Opinion = dict[Value, Support]


def retrieve(query: Query, passages: Sequence[Passage], vectors: Mapping[str, np.ndarray]) -> Retrieved:
    """`vectors` has the embedding of each passage, and of the query's texts and choices."""
    passages = [passage for passage in passages if not LEFT_OPEN.search(passage.text)]
    if not passages:
        return Retrieved(query, [])
    embedded = np.array([vectors[passage.text] for passage in passages])
    similarities = np.max([embedded @ vectors[text] for text in query.texts], axis=0)
    if query.choices_in_words:
        to_choices = np.max([embedded @ vectors[choice] for choice in query.choices_in_words], axis=0)
        spelled = np.max([_coverage(content_words(choice), passages) for choice in query.choices_in_words], axis=0)
        similarities = 0.4 * similarities + 0.8 * to_choices + 0.5 * spelled * (spelled < 1)
    coverages = np.array([_coverage(term, passages) for term in query.terms or [()]])
    hits = []
    for position, passage in enumerate(passages):
        choices, coverage = query.find_choices(passage), float(coverages[:, position].max())
        if not (choices or coverage >= WEAKEST_COVERAGE or similarities[position] >= WEAKEST_SIMILARITY):
            continue
        amounts = find_amounts(passage.text, query.field.unit) if query.field.kind is Kind.NUMBER else []
        if query.is_count:
            amounts = [own for own in amounts if not own.has_unit and own.value >= 0 and own.value.is_integer()]
        # The first term is the description, which tells apart the passages that have the field's name.
        relevance = 0.7 * coverage + 0.3 * coverages[0, position] + similarities[position]
        if query.choices_in_words and coverage < 0.6:  # Then a passage that is like a choice says more.
            relevance = 0.2 * coverage + similarities[position]
        relevance += max((0.6 if mention.is_labelled else 0.3 for mention in choices), default=0)
        relevance += 0.3 * bool(query.field.unit and any(amount.has_unit for amount in amounts))
        hits.append(
            Hit(
                passage,
                embedded[position],
                position,
                coverage,
                float(similarities[position]),
                float(relevance),
                choices,
                amounts,
            )
        )
    return Retrieved(query, sorted(hits, key=lambda hit: -hit.relevance))


def _coverage(term: Term, passages: Sequence[Passage]) -> np.ndarray:
    """A word counts for less if many passages of the report have it."""
    if not term:
        return np.zeros(len(passages))
    found = np.array(
        [[max((likeness(wanted, word.folded) for word in own.words), default=0) for wanted in term] for own in passages]
    )
    weights = np.log(1 + (len(passages) + 20) / (2 + (found > 0).sum(axis=0)))
    return found @ weights / weights.sum()

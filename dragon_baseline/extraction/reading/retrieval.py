"""Find the passages that speak of a field, by their characters and by their meaning."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import ChoiceMention, Query
from dragon_baseline.fields.field import Kind
from dragon_baseline.text.amounts import Amount, find_amounts
from dragon_baseline.text.context import Context
from dragon_baseline.text.measurements import Time
from dragon_baseline.text.sections import Role
from dragon_baseline.text.terms import Term, content_words, likeness

# A passage is retrieved if it has this share of a term's words, or this similarity in meaning.
WEAKEST_COVERAGE, WEAKEST_SIMILARITY = 0.34, 0.45
SURE_SIMILARITY = 0.6
TOPIC_SHARE = 0.4  # of coverage, for a passage that only names what was measured
REFERRAL_HANDICAP = 0.4  # in relevance, as the examination knows better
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
    if query.topic and (query.field.kind is Kind.NUMBER or query.zero_code):
        coverages = np.vstack([coverages, TOPIC_SHARE * _coverage(query.topic, passages)])
    hits = []
    for position, passage in enumerate(passages):
        choices = [own for own in query.find_choices(passage) if _may_answer(query, passage, own.start)]
        coverage = float(coverages[:, position].max())
        is_related = coverage >= WEAKEST_COVERAGE or similarities[position] >= WEAKEST_SIMILARITY
        # A normal conclusion, or one that counts what the field is about, can answer without the field's words.
        is_concluding = passage.role is Role.CONCLUSION and bool(query.field.kind is Kind.YES_NO or query.zero_code)
        if not (choices or is_related or is_concluding):
            continue
        amounts = _amounts(query, passage) if query.field.kind is Kind.NUMBER else []
        # The first term is the description, which tells apart the passages that have the field's name.
        relevance = 0.7 * coverage + 0.3 * coverages[0, position] + similarities[position]
        if query.choices_in_words and coverage < 0.6:  # Then a passage that is like a choice says more.
            relevance = 0.2 * coverage + similarities[position]
        relevance += max((0.6 if mention.is_labelled else 0.3 for mention in choices), default=0)
        relevance += 0.3 * bool(query.field.unit and any(amount.has_unit for amount in amounts))
        relevance -= REFERRAL_HANDICAP * (passage.role.is_referral and query.field.kind is not Kind.YES_NO)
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
    return Retrieved(query, sorted(_as_amended(_in_time(query, hits)), key=lambda hit: -hit.relevance))


def _may_answer(query: Query, passage: Passage, start: int) -> bool:
    """A value in the referral may be all that there is, unlike a relative's or one that is only imagined."""
    return query.counts(passage.context(start, start + 1) & (Context.OTHER_PERSON | Context.HYPOTHETICAL))


def _amounts(query: Query, passage: Passage) -> list[Amount]:
    amounts = [
        own._replace(time=Time.EARLIER) if Context.EARLIER in passage.context(own.start, own.start + 1) else own
        for own in find_amounts(passage.text, query.field.unit)
        if _may_answer(query, passage, own.start)
    ]
    if query.is_count:
        return [own for own in amounts if not own.has_unit and own.value >= 0 and own.value.is_integer()]
    # A denial runs on through a list, so only a number right after it is surely denied: `12 mm, not 21 mm`.
    denied = {at for at, context in passage.changes if at and context & Context.NEGATED}
    return [own for own in amounts if own.start not in denied]


def _in_time(query: Query, hits: list[Hit]) -> list[Hit]:
    """Keep the amounts of the time that is asked for. A value with a date is today's if the report has no other."""
    wanted = Time.EARLIER if Context.EARLIER in query.asks_for else Time.CURRENT
    best = max((hit.coverage for hit in hits if hit.amounts), default=0)
    amounts = [own for hit in hits if hit.coverage >= best or hit.similarity > SURE_SIMILARITY for own in hit.amounts]
    has_wanted = any(own.time is wanted and own.has_unit >= any(one.has_unit for one in amounts) for own in amounts)

    def is_kept(hit: Hit, amount: Amount) -> bool:
        is_gone = any(context & Context.NEGATED for _, context in hit.passage.changes)
        return amount.time is wanted or (amount.time is Time.EARLIER and not has_wanted and not is_gone)

    return [replace(hit, amounts=[own for own in hit.amounts if is_kept(hit, own)]) for hit in hits]


def _as_amended(hits: list[Hit]) -> list[Hit]:
    """An addendum that gives the field a value overrules all that went before."""
    best = max((hit.coverage for hit in hits if hit.amounts or hit.choices), default=0)
    amending = [
        hit
        for hit in hits
        if hit.passage.role is Role.ADDENDUM and (hit.amounts or hit.choices)
        if hit.coverage >= max(best, WEAKEST_COVERAGE) or any(own.is_labelled for own in hit.choices)
    ]
    return amending or hits


def _coverage(term: Term, passages: Sequence[Passage]) -> np.ndarray:
    """A word counts for less if many passages of the report have it."""
    if not term:
        return np.zeros(len(passages))
    found = np.array(
        [[max((likeness(wanted, word.folded) for word in own.words), default=0) for wanted in term] for own in passages]
    )
    weights = np.log(1 + (len(passages) + 20) / (2 + (found > 0).sum(axis=0)))
    return found @ weights / weights.sum()

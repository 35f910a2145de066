"""The reader that needs no model: for a finding or a choice that the report spells out, and a number with its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import Query, Term
from dragon_baseline.extraction.reading.retrieval import Hit, Opinion, Retrieved, Support, Value
from dragon_baseline.extraction.reading.words import MOST_WORDS_BETWEEN, find_term, likeness
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.yes_no import NO, YES
from dragon_baseline.text.negation import Assertion, assertion
from dragon_baseline.text.units import Amount

# How often each kind of answer is expected to be right.
PLAIN, DENIED, SILENT, IN_OTHER_WORDS, DOUBTED = 0.98, 0.96, 0.92, 0.88, 0.85
LIKELY, UNNAMED, WEAK = 0.7, 0.6, 0.4  # With these, a model is asked too.
DOUBT = 0.2  # for `not stated`, where the rules find nothing for a model to confirm
MOST_HITS = 4  # that a model is shown
MOST_WORDS_TO_VALUE = 6
# A passage may affirm a finding in other words if it has this share of the finding's words, or this similarity.
OPEN_COVERAGE, OPEN_SIMILARITY = 0.45, 0.55
ALL_NORMAL = re.compile(r"(?i)\b(?:norma+l\w*|unremarkable|unauffällig\w*|regelrecht\w*)")
CLAUSE_LINK = re.compile(r"(?i)[,;]|\b(?:but|with|than|above|maar|met|aber|mit|con|avec)\b")
# In a referral, these ask about a finding or put it in the past.
NOT_NOW = re.compile(r"(?i)\?|\b(?:ago|geleden|vraag|frage|question|hace|il y a)\b|\bvor \w+ (?:jahr|monat)")
NOTHING = re.compile(r"(?i)none|no|absent|geen|afwezig|kein\w*|ninguno|ausente|aucun\w*")


class Vote(NamedTuple):
    value: Value
    weight: float  # 1 is enough to be sure
    quote: str


def read_literally(fields: Sequence[Retrieved]) -> list[Opinion]:
    readers = {Kind.YES_NO: _read_finding, Kind.CLASSES: _read_choice, Kind.NUMBER: _read_number}
    return [readers[query.field.kind](query, hits) for query, hits in fields]


def open_hits(query: Query, hits: Sequence[Hit]) -> list[Hit]:
    """The best passages that might affirm a finding in other words, and so need a model."""
    if query.is_negative:
        return list(hits[:MOST_HITS])
    return [
        hit
        for hit in hits[:MOST_HITS]
        if (hit.coverage >= OPEN_COVERAGE or hit.similarity >= OPEN_SIMILARITY)
        and not (hit.passage.is_referral or _denies(query, hit.passage) or _finds_nothing(query, hit.passage))
    ]


def _read_finding(query: Query, hits: Sequence[Hit]) -> Opinion:
    if query.is_negative:
        return {}
    exact, loose = (_mentions(query, hits, loosely) for loosely in (False, True))
    if opinion := _affirmed(exact, PLAIN):
        return opinion
    if not exact and (opinion := _affirmed(loose, IN_OTHER_WORDS)):
        return opinion
    left = open_hits(query, hits)
    for hit in left:
        if any(not said.negated for said in _assertions([query.name_term], hit.passage)):
            return {YES: Support(LIKELY, hit.passage.quote)}
    denying = [hit for hit in hits[:MOST_HITS] if _denies(query, hit.passage)]
    denials = [hit for hit, said in loose if said.negated] + [hit for hit in denying if hit.coverage >= 0.6]
    # `A small effusion` may be a pleural one, and `a pericardial effusion` is not. That is for the models to say.
    if partly := next((hit for hit in left if has_last_word(query, hit.passage)), None):
        against = Support(WEAK, denials[0].passage.quote) if denials else Support((1 - partly.coverage) / 2)
        return {YES: Support(partly.coverage / 2, partly.passage.quote), NO: against}
    if denials:
        return {NO: Support(DENIED, denials[0].passage.quote)}
    # The patient's history is all there is to go by for a field such as `diabetes`.
    for passage in (hit.passage for hit in hits if hit.passage.is_referral and not NOT_NOW.search(hit.passage.text)):
        if not all(map(any, _assertions(query.exact_terms, passage, loosely=True))):
            return {YES: Support(0.55, passage.quote), NO: Support(0.45)}
    quote = denying[0].passage.quote if denying else ""
    return {NO: Support(UNNAMED if left else DENIED if quote else SILENT, quote)}


def _mentions(query: Query, hits: Sequence[Hit], loosely: bool) -> list[tuple[Hit, Assertion]]:
    findings = [hit for hit in hits if not hit.passage.is_referral]
    return [(hit, said) for hit in findings for said in _assertions(query.exact_terms, hit.passage, loosely)]


def _affirmed(mentions: Sequence[tuple[Hit, Assertion]], probability: float) -> Opinion:
    """One site is enough for a yes. But a later passage, such as the conclusion, can dismiss what was only doubted."""
    affirmed = [(hit, said) for hit, said in mentions if not said.negated]
    if not affirmed:
        return {}
    hit, said = min(affirmed, key=lambda mention: mention[1].uncertain)
    last = max((own for own, _ in mentions), key=lambda own: own.position)
    if said.uncertain and all(own is not last for own, _ in affirmed):
        return {NO: Support(LIKELY, last.passage.quote), YES: Support(1 - LIKELY, hit.passage.quote)}
    return {YES: Support(DOUBTED if said.uncertain else probability, hit.passage.quote)}


def _assertions(terms: Iterable[Term], passage: Passage, loosely: bool = False) -> list[Assertion]:
    places = [at for term in terms for at in find_term(term, passage.text, passage.words, loosely=loosely)]
    # A cue may stand within the term, as in `the heart is not enlarged`, and then only reaches its last word.
    return [max(assertion(passage.text, start, end), assertion(passage.text, end - 1, end)) for start, end in places]


def _word_assertions(query: Query, passage: Passage) -> list[Assertion]:
    wanted = {word for term in query.terms for word in term}
    words = [word for word in passage.words if any(likeness(own, word.folded) >= 0.8 for own in wanted)]
    return [assertion(passage.text, word.start, word.end) for word in words]


def _denies(query: Query, passage: Passage) -> bool:
    """The passage has words of the field, and denies all of them."""
    said = _assertions(query.exact_terms, passage, loosely=True) or _word_assertions(query, passage)
    return bool(said) and all(own.negated for own in said)


def _finds_nothing(query: Query, passage: Passage) -> bool:
    """Its one statement is that something is normal or absent."""
    if CLAUSE_LINK.search(passage.text) or ALL_NORMAL.search(query.subject):
        return False
    ends = passage.words[len(passage.words) // 2 :]
    return bool(ALL_NORMAL.search(passage.text)) or all(assertion(passage.text, w.start, w.end).negated for w in ends)


def has_last_word(query: Query, passage: Passage) -> bool:
    return any(_assertions([term[-1:]], passage) for term in query.exact_terms)


def _read_choice(query: Query, hits: Sequence[Hit]) -> Opinion:
    """Each mention votes. Its vote is strong if its passage also names the field."""
    votes = []
    nothing = next((choice for choice in query.field.choices if NOTHING.fullmatch(choice)), None)
    for hit in hits:
        passage = hit.passage
        is_about_field = hit.coverage >= 0.6 or _completes_meaning(query, passage)
        topics = list(find_term(query.topic, passage.text, passage.words, loosely=True))
        for mention in hit.choices:
            said = assertion(passage.text, mention.start, mention.end)
            if said.negated and not mention.is_labelled and not query.is_denial(mention.choice):
                continue
            is_beside = not query.meanings and any(_are_close(passage, at, mention[1:3]) for at in topics)
            weight = 1.0 if is_about_field or is_beside else 0.7 if mention.is_labelled else 0.06 + hit.coverage / 3
            weight *= (0.5 if said.uncertain or passage.is_referral else 1) * (0.5 + hit.relevance / 4)
            votes.append(Vote(mention.choice, weight, passage.quote))
        mentions = _assertions([*query.terms, query.topic], passage)
        if nothing and mentions and all(said.negated for said in mentions):
            votes.append(Vote(nothing, 0.7, passage.quote))
    if not votes and (not hits or query.has_only_codes):
        return {None: Support(WEAK if hits else SILENT)}
    return _count(votes)


def _are_close(passage: Passage, one: tuple[int, int], other: tuple[int, int]) -> bool:
    between = passage.text[min(one[1], other[1]) : max(one[0], other[0])]
    return len(between.split()) <= MOST_WORDS_BETWEEN and not CLAUSE_LINK.search(between)


def _completes_meaning(query: Query, passage: Passage) -> bool:
    """`1 is low and 2 high risk` leaves out a word after `low`, which a passage must have."""
    shared = {Passage(meaning, "").words[-1].folded for meaning in query.meanings.values() if " " in meaning}
    return any(likeness(wanted, word.folded) == 1 for wanted in shared for word in passage.words)


def _read_number(query: Query, hits: Sequence[Hit]) -> Opinion:
    if query.is_count:
        return _count(list(_count_votes(query, hits))) if hits else {None: Support(SILENT)}
    votes = []
    for hit in hits:
        if named := _named_amount(query, hit, query.terms):
            # Without a unit, the number may be in another one than the field's.
            votes.append(Vote(named.value, 1.0 if named.has_unit or not query.field.unit else 0.4, hit.passage.quote))
        elif (beside := _named_amount(query, hit, [query.topic])) and beside.has_unit:
            votes.append(Vote(beside.value, 0.3, hit.passage.quote))
        elif hit.coverage >= 0.45 and len({own.value for own in hit.amounts}) == 1:
            votes.append(Vote(hit.amounts[0].value, 0.3 * hit.coverage, hit.passage.quote))
    return _count(votes) if any(hit.amounts for hit in hits) else {None: Support(SILENT)}


def _named_amount(query: Query, hit: Hit, terms: Sequence[Term]) -> Amount | None:
    """The first number that closely follows one of the terms."""
    passage = hit.passage
    for end in sorted(end for term in terms for _, end in find_term(term, passage.text, passage.words)):
        following = [own for own in hit.amounts if own.start >= end]
        for amount in sorted(following, key=lambda own: bool(query.field.unit) and not own.has_unit):
            between = sum(end <= word.start < amount.start for word in passage.words)
            if between <= MOST_WORDS_TO_VALUE and ";" not in passage.text[end : amount.start]:
                return amount
    return None


def _count_votes(query: Query, hits: Sequence[Hit]) -> Iterator[Vote]:
    """A count is often given as `3 of 20`. Of several such, the one with the largest total is likely the summary."""
    hits = [hit for hit in hits if hit.coverage >= 0.34]
    largest = max((own.value for hit in hits for own in hit.amounts if own.is_total), default=1) or 1
    for rank, hit in enumerate(hits):
        passage, amounts = hit.passage, hit.amounts
        keyed = [own for own in amounts if passage.text[: own.start].rstrip().endswith((":", "="))]
        parts = [(amounts[at - 1], own) for at, own in enumerate(amounts) if at and own.is_total]
        if parts:
            part, total = parts[0]
            value = total.value if query.wants_total else part.value
            weight = hit.relevance / 4 * (0.5 + 0.5 * total.value / largest) * (1 if value else 0.5)
            is_keyed = part in keyed and _named_amount(query, hit, query.terms) == part
            yield Vote(value, 1.0 if is_keyed else weight, passage.quote)
        elif keyed and _named_amount(query, hit, query.terms) == keyed[0]:
            yield Vote(keyed[0].value, 1.0, passage.quote)
        elif keyed and query.is_counted_by(passage.text[: keyed[0].start]):
            yield Vote(keyed[0].value, hit.relevance / 1.5, passage.quote)
        elif hit.coverage > 0.99 and len({own.value for own in amounts}) == 1:
            yield Vote(amounts[0].value, 0.22, passage.quote)
        elif (named := _assertions(query.terms, passage)) and all(said.negated for said in named):
            yield Vote(0.0, 0.3, passage.quote)
        elif rank < 2 * MOST_HITS and not query.wants_total and _has_denial(passage):
            yield Vote(0.0, 0.11, passage.quote)
        elif hit.coverage >= 0.6 and len({own.value for own in amounts}) == 1:
            yield Vote(amounts[0].value, 0.22 * hit.coverage, passage.quote)


def _has_denial(passage: Passage) -> bool:
    words = [word for word in passage.words if word.end - word.start > 1]
    return any(
        assertion(passage.text, start, end).negated or Query.is_denial(passage.text[start:end])
        for _, start, end in words
    )


def _count(votes: Sequence[Vote]) -> Opinion:
    """One strong vote is enough to be sure, unless others contradict it. A repeat counts less than the vote before."""
    by_value: dict[Value, list[Vote]] = defaultdict(list)
    for vote in sorted(votes, key=lambda vote: -vote.weight):
        by_value[vote.value].append(vote)
    totals = {value: sum(vote.weight * 0.7**at for at, vote in enumerate(own)) ** 2 for value, own in by_value.items()}
    whole = sum(totals.values()) + 0.03
    opinion = {value: Support(min(total / whole, PLAIN), by_value[value][0].quote) for value, total in totals.items()}
    return opinion | {None: Support(DOUBT * 0.03 / whole)}

"""The reader that needs no model: for a finding or a choice that the report spells out, and a number with its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.reading.retrieval import Hit, Opinion, Retrieved, Support, Value
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.yes_no import NO, YES
from dragon_baseline.text.amounts import Amount, find_amounts
from dragon_baseline.text.context import Context, scopes_of
from dragon_baseline.text.cues import words_of
from dragon_baseline.text.lexicon import side_of
from dragon_baseline.text.measurements import is_telling
from dragon_baseline.text.sections import Role
from dragon_baseline.text.terms import MOST_WORDS_BETWEEN, Term, find_term, likeness, split_words

# How often each kind of answer is expected to be right.
PLAIN, DENIED, SILENT, IN_OTHER_WORDS, DOUBTED = 0.98, 0.96, 0.92, 0.88, 0.85
LIKELY, UNNAMED, WEAK = 0.7, 0.6, 0.4  # With these, a model is asked too.
IN_HISTORY = 0.55
DOUBT = 0.2  # for `not stated`, where the rules find nothing for a model to confirm
MOST_HITS = 4  # that a model is shown
MOST_WORDS_TO_VALUE = 6
# A passage may affirm a finding in other words if it has this share of the finding's words, or this similarity.
OPEN_COVERAGE, OPEN_SIMILARITY = 0.45, 0.55
ALL_NORMAL = re.compile(r"(?i)\b(?:norma+l\w*|unremarkable|unauffällig\w*|regelrecht\w*)")
CLAUSE_LINK = re.compile(r"(?i)[,;]|\b(?:but|with|than|above|maar|met|aber|mit|con|avec)\b")
# After a number, this makes it a distance and not a size.
DISTANCE = re.compile(r"(?i) ?\w* (?:from|away|to|of|van|vanaf|tot|vom|von|zum|de|du|del)\b(?! \d)")
NOTHING = re.compile(r"(?i)none|no|absent|geen|afwezig|kein\w*|ninguno|ausente|aucun\w*")


Mention = tuple[Hit, Context]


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
        and not (_is_aside(query, hit.passage) or _denies(query, hit.passage) or _finds_nothing(query, hit.passage))
    ]


def _read_finding(query: Query, hits: Sequence[Hit]) -> Opinion:
    if query.is_negative:
        return {}
    exact, loose = (_mentions(query, hits, loosely) for loosely in (False, True))
    if amended := _amended(loose):
        return _affirmed(amended, PLAIN) or {NO: Support(DENIED, amended[0][0].passage.quote)}
    if opinion := _affirmed(exact, PLAIN):
        return opinion
    if not exact and (opinion := _affirmed(loose, IN_OTHER_WORDS)):
        return opinion
    left = open_hits(query, hits)
    for hit in left:
        if any(not said.negated and query.counts(said) for said in _contexts([query.name_term], hit.passage)):
            return {YES: Support(LIKELY, hit.passage.quote)}
    denying = [hit for hit in hits[:MOST_HITS] if _denies(query, hit.passage)]
    denials = [hit for hit, said in loose if said.negated] + [hit for hit in denying if hit.coverage >= 0.6]
    # `A small effusion` may be a pleural one, and `a pericardial effusion` is not. That is for the models to say.
    if partly := next((hit for hit in left if has_last_word(query, hit.passage)), None):
        against = Support(WEAK, denials[0].passage.quote) if denials else Support((1 - partly.coverage) / 2)
        return {YES: Support(partly.coverage / 2, partly.passage.quote), NO: against}
    if denials:
        return {NO: Support(DENIED, denials[0].passage.quote)}
    if opinion := _from_history(query, hits):
        return opinion
    quote = denying[0].passage.quote if denying else ""
    return {NO: Support(UNNAMED if left else DENIED if quote else SILENT, quote)}


def _mentions(query: Query, hits: Sequence[Hit], loosely: bool) -> list[Mention]:
    found = ((hit, said) for hit in hits for said in _contexts(query.exact_terms, hit.passage, loosely))
    return [(hit, said) for hit, said in found if query.counts(said)]


def _amended(mentions: Sequence[Mention]) -> list[Mention]:
    """What the last addendum says. One that denies a finding on the left leaves that on the right alone."""
    last = max(
        (hit for hit, _ in mentions if hit.passage.role is Role.ADDENDUM), key=lambda hit: hit.position, default=None
    )
    if not last:
        return []
    sides = _sides(last.passage)
    return [(hit, said) for hit, said in mentions if hit is last or (sides and _sides(hit.passage) - sides)]


def _sides(passage: Passage) -> set[int]:
    return set(map(side_of, words_of(passage.text))) - {0}


def _from_history(query: Query, hits: Sequence[Hit]) -> Opinion:
    """The history is all there is to go by for a field such as `diabetes`. A person should look at such an answer."""
    for passage in (hit.passage for hit in hits if Context.OTHER_PERSON not in query.asks_for):
        kinds = scopes_of(passage.text).kinds
        is_known = not kinds.isdisjoint(("persists", "historical_next", "historical_previous"))
        for said in _contexts(query.exact_terms, passage, loosely=True):
            if said & ~(Context.HISTORICAL | Context.ASKED | Context.EARLIER) or (
                Context.ASKED in said and not is_known
            ):
                continue
            is_dismissed = not is_known and any(_concludes_normal(hit.passage) for hit in hits)
            share = 1 - IN_HISTORY if is_dismissed else IN_HISTORY
            return {YES: Support(share, passage.quote), NO: Support(1 - share)}
    return {}


def _concludes_normal(passage: Passage) -> bool:
    return passage.role is Role.CONCLUSION and (bool(ALL_NORMAL.search(passage.text)) or _has_denial(passage))


def _affirmed(mentions: Sequence[Mention], probability: float) -> Opinion:
    """One site is enough for a yes. But a later passage, such as the conclusion, can dismiss what was only doubted."""
    affirmed = [(hit, said) for hit, said in mentions if not said.negated]
    if not affirmed:
        return {}
    hit, said = min(affirmed, key=lambda mention: mention[1].uncertain)
    last = max((own for own, _ in mentions), key=lambda own: own.position)
    if said.uncertain and all(own is not last for own, _ in affirmed):
        return {NO: Support(LIKELY, last.passage.quote), YES: Support(1 - LIKELY, hit.passage.quote)}
    return {YES: Support(DOUBTED if said.uncertain else probability, hit.passage.quote)}


def _contexts(terms: Iterable[Term], passage: Passage, loosely: bool = False) -> list[Context]:
    return [
        passage.context(*at) for term in terms for at in find_term(term, passage.text, passage.words, loosely=loosely)
    ]


def _said_of_field(query: Query, passage: Passage) -> list[Context]:
    """Of its terms, or else of their single words."""
    wanted = {word for term in query.terms for word in term}
    return _contexts(query.exact_terms, passage, loosely=True) or [
        passage.context(word.start, word.end)
        for word in passage.words
        if any(likeness(own, word.folded) >= 0.8 for own in wanted)
    ]


def _is_aside(query: Query, passage: Passage) -> bool:
    """It is about another person or time, or about what might happen."""
    said = _said_of_field(query, passage) or [passage.context(word.start, word.end) for word in passage.words[-2:]]
    return not any(map(query.counts, said))


def _denies(query: Query, passage: Passage) -> bool:
    """The passage has words of the field, and denies all of them."""
    said = list(filter(query.counts, _said_of_field(query, passage)))
    return bool(said) and all(own.negated for own in said)


def _finds_nothing(query: Query, passage: Passage) -> bool:
    """Its one statement is that something is normal or absent."""
    if CLAUSE_LINK.search(passage.text) or ALL_NORMAL.search(query.subject):
        return False
    ends = passage.words[len(passage.words) // 2 :]
    return bool(ALL_NORMAL.search(passage.text)) or all(passage.context(w.start, w.end).negated for w in ends)


def has_last_word(query: Query, passage: Passage) -> bool:
    return any(_contexts([term[-1:]], passage) for term in query.exact_terms)


def _read_choice(query: Query, hits: Sequence[Hit]) -> Opinion:
    """Each mention votes. Its vote is strong if its passage also names the field."""
    votes = []
    nothing = next((choice for choice in query.field.choices if NOTHING.fullmatch(choice)), None)
    for hit in hits:
        passage = hit.passage
        is_about_field = hit.coverage >= 0.6 or _completes_meaning(query, passage)
        topics = list(find_term(query.topic, passage.text, passage.words, loosely=True))
        for mention in hit.choices:
            said = passage.context(mention.start, mention.end)
            if said.negated and not mention.is_labelled and not query.is_denial(mention.choice):
                continue
            is_beside = not query.meanings and any(_are_close(passage, at, mention[1:3]) for at in topics)
            weight = 1.0 if is_about_field or is_beside else 0.7 if mention.is_labelled else 0.06 + hit.coverage / 3
            weight *= (0.5 if said.uncertain or not query.counts(said) else 1) * (0.5 + hit.relevance / 4)
            votes.append(Vote(mention.choice, weight, passage.quote))
        mentions = _contexts([*query.terms, query.topic], passage)
        if nothing and mentions and all(said.negated for said in mentions):
            votes.append(Vote(nothing, 0.7, passage.quote))
    if not votes and query.zero_code and (denial := _only_denials(query, hits)):
        return {query.zero_code: Support(UNNAMED, denial.quote)}
    if not votes and (not hits or query.has_only_codes):
        return {None: Support(WEAK if hits else SILENT)}
    return _count(votes)


def _only_denials(query: Query, hits: Sequence[Hit]) -> Passage | None:
    """A passage that finds nothing in what the field is about, if the conclusion and all counts agree with it."""
    about = [
        hit.passage for hit in hits if _contexts([query.topic[-1:]], hit.passage) and not hit.passage.role.is_referral
    ]
    parts = {passage: [part.value for part, _ in _parts(find_amounts(passage.text, ""))] for passage in about}
    denying = [passage for passage in about if parts[passage] or _has_denial(passage)]
    concluding = [passage for passage in about if passage.role is Role.CONCLUSION and passage.text[-1] not in ":-"]
    agree = set(concluding) <= set(denying) and not any(map(any, parts.values()))
    return denying[0] if denying and agree else None


def _parts(amounts: Sequence[Amount]) -> list[tuple[Amount, Amount]]:
    """The two numbers of each `3 of 20`."""
    return [(part, total) for part, total in pairwise(amounts) if total.is_total]


def _are_close(passage: Passage, one: tuple[int, int], other: tuple[int, int]) -> bool:
    between = passage.text[min(one[1], other[1]) : max(one[0], other[0])]
    return len(between.split()) <= MOST_WORDS_BETWEEN and not CLAUSE_LINK.search(between)


def _completes_meaning(query: Query, passage: Passage) -> bool:
    """`1 is low and 2 high risk` leaves out a word after `low`, which a passage must have."""
    shared = {split_words(meaning)[-1].folded for meaning in query.meanings.values() if " " in meaning}
    return any(likeness(wanted, word.folded) == 1 for wanted in shared for word in passage.words)


def _read_number(query: Query, hits: Sequence[Hit]) -> Opinion:
    if query.is_count:
        return _count(list(_count_votes(query, hits))) if hits else {None: Support(SILENT)}
    votes = [vote for hit in hits if (vote := _measure_vote(query, hit))]
    return _count(votes) if any(hit.amounts for hit in hits) else {None: Support(SILENT)}


def _measure_vote(query: Query, hit: Hit) -> Vote | None:
    passage, trust = hit.passage, 0.5 if hit.passage.role.is_referral else 1.0
    if named := _named_amount(query, hit, query.terms):
        # Without a unit, the number may be in another one than the field's.
        return Vote(named.value, trust * (1.0 if named.has_unit or not query.field.unit else 0.4), passage.quote)
    if (beside := _named_amount(query, hit, [query.topic])) and beside.has_unit:
        is_plain = _named_amount(query, hit, [query.topic], reach=0) and not DISTANCE.match(passage.text, beside.end)
        return Vote(beside.value, trust * (0.6 if is_plain else 0.3), passage.quote)
    if hit.coverage >= 0.45 and len({own.value for own in hit.amounts}) == 1:
        return Vote(hit.amounts[0].value, trust * 0.3 * hit.coverage, passage.quote)
    return None


def _named_amount(query: Query, hit: Hit, terms: Sequence[Term], reach: int = MOST_WORDS_TO_VALUE) -> Amount | None:
    """The number that belongs to one of the terms, with at most `reach` telling words between them."""
    text, words = hit.passage.text, hit.passage.words
    for start, end in sorted(at for term in terms for at in find_term(term, text, words)):
        # A size may stand before its finding, as in `a 6 mm nodule`.
        own = [one for one in hit.amounts if (one.owner[0] < end <= one.owner[1] if one.has_unit else one.start >= end)]
        for amount in sorted(own, key=lambda one: (bool(query.field.unit) and not one.has_unit, one.start < end)):
            between = text[min(end, amount.end) : max(start, amount.start)]
            count = (
                sum(map(is_telling, words_of(between.rpartition(". ")[2])))
                if amount.has_unit
                else len(split_words(between))
            )
            if count <= reach and ";" not in between:
                return amount
    return None


def _count_votes(query: Query, hits: Sequence[Hit]) -> Iterator[Vote]:
    """A count is often given as `3 of 20`. Of several such, the one with the largest total is likely the summary."""
    hits = [hit for hit in hits if hit.coverage >= 0.34]
    largest = max((own.value for hit in hits for own in hit.amounts if own.is_total), default=1) or 1
    for rank, hit in enumerate(hits):
        passage, amounts = hit.passage, hit.amounts
        keyed = [own for own in amounts if passage.text[: own.start].rstrip().endswith((":", "="))]
        if parts := _parts(amounts):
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
        elif (named := _contexts(query.terms, passage)) and all(said.negated for said in named):
            yield Vote(0.0, 0.3, passage.quote)
        elif rank < 2 * MOST_HITS and not query.wants_total and _has_denial(passage):
            yield Vote(0.0, 0.11, passage.quote)
        elif hit.coverage >= 0.6 and len({own.value for own in amounts}) == 1:
            yield Vote(amounts[0].value, 0.22 * hit.coverage, passage.quote)


def _has_denial(passage: Passage) -> bool:
    words = [word for word in passage.words if word.end - word.start > 1]
    return any(
        passage.context(start, end).negated or Query.is_denial(passage.text[start:end]) for _, start, end in words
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

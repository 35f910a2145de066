"""The options for each cell of a row, from what the report says of its thing."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from dragon_baseline.extraction.ranking.dates import date_options
from dragon_baseline.extraction.ranking.document import Document, Span, Token
from dragon_baseline.extraction.ranking.mentions import is_size
from dragon_baseline.extraction.ranking.names import Names, other_words
from dragon_baseline.extraction.ranking.ranker import Option
from dragon_baseline.extraction.ranking.things import Thing
from dragon_baseline.extraction.ranking.wording import around, naming, topic_words
from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.fields.field import Kind
from dragon_baseline.text.context import Context
from dragon_baseline.text.cues import word_list, words_of
from dragon_baseline.text.measurements import Time
from dragon_baseline.text.quantities import find_numbers
from dragon_baseline.text.sections import Role
from dragon_baseline.text.sites import Site, is_site_word, site_of, words_for
from dragon_baseline.text.terms import find_term

# In log odds, by where the report says it. `near` is in the thing's sentence, but seems to be about something else.
PRIORS = {"amended": 7.0, "own": 5.5, "shared": 3.5, "repeat": 3.0, "near": -2.0}
SILENT, UNSEEN = 1.0, -2.5  # for `not stated`, and for a choice that the text does not name
NOT_QUITE = re.compile(
    r"(?i)\b(?:non|niet|nicht|sub|semi|mixed|gemengd|part\w*|deels|gedeeltelijk)[- ]?$"
)  # as in `non-solid`
LONGEST_PHRASE = 5  # words

Stretches = Sequence[tuple[str, Span]]  # each with its key in `PRIORS`


def cell_options(document: Document, names: Names, thing: Thing, column: Query) -> list[Option]:
    stretches = [*(("own", span) for span in thing.first.own), *(("shared", span) for span in thing.first.shared)]
    for mention in thing.repeats:
        is_amended = document.sentence_at(mention.head[0]).role is Role.ADDENDUM
        stretches += [("amended" if is_amended else "repeat", span) for span in mention.own]
    kind, silence = column.field.kind, Option(column.field.nothing, SILENT, ["silent"])
    if kind is Kind.NUMBER:
        return [silence, *_numbers(document, names, column, stretches)]
    if kind is Kind.DATE:
        dates = date_options(document, column, [span for _, span in stretches])
        return [silence, *(one._replace(prior=one.prior + PRIORS["own"]) for one in dates)]
    if kind is Kind.ENTITIES:
        return [silence, *_phrases(document, names, thing, column)]
    said = [f"{where} {stem}" for where, span in stretches for stem in document.stems(span)]
    said += [f"name {thing.first.name}", f"side {thing.site.side}", *map(" ".join, thing.site.regions), ""]
    return [
        one._replace(features=[*one.features, *(f"{one.value}: {word}" for word in said)])
        for one in (silence, *_choices(document, thing, column, stretches))
    ]


def _numbers(document: Document, names: Names, column: Query, stretches: Stretches) -> Iterator[Option]:
    sentence, unit = document.sentence_at(stretches[0][1][0]), column.field.unit
    topic = [word for word in topic_words(column) if not names.name_of(word)]
    wanted = Time.EARLIER if Context.EARLIER in column.asks_for else Time.CURRENT
    is_short_axis = not words_for("short").isdisjoint(words_of(column.subject))
    seen, rank = set[int](), 0
    for where, span in [*stretches, ("near", (sentence.start, sentence.end))]:
        for amount in (one for one in document.amounts(span, unit) if one.start not in seen):
            seen.add(amount.start)
            at = amount.start, amount.end
            faults = {
                "other time": amount.time is not wanted,
                "no unit": bool(unit) != amount.has_unit,
                "no size": bool(unit) and not is_size(document.text, amount),
            }
            # Without a unit, only its name tells which number is meant.
            named = (3 if unit else 6) * (naming(document, topic, at, span) - 0.8) * bool(topic)
            is_sum = document[max(at[0] - 2, 0), at[0]].rstrip().endswith("=")
            prior = (
                PRIORS[where] - 7 * sum(faults.values()) + named + 3 * is_sum - 1.5 * min(rank, 2) * (where == "own")
            )
            rank += bool(unit) and not topic and not any(faults.values())
            features = [where, f"rank {rank}", *(name for name in faults if faults[name]), *around(document, at, span)]
            axes = [own.value for own in find_numbers(document[at], in_words=False)]
            if len(axes) > 1 and 0 < min(axes) < max(axes):
                smallest = float(f"{amount.value * min(axes) / max(axes):.6g}")
                yield Option(smallest, prior + (4 if is_short_axis else -5), [*features, "smallest axis"], span)
            yield Option(amount.value, prior, features, span)


def _choices(document: Document, thing: Thing, column: Query, stretches: Stretches) -> Iterator[Option]:
    found: dict[object, tuple[str, Span]] = {}
    for where, span in sorted(stretches, key=lambda one: -PRIORS[one[0]]):
        for value in _named_choices(document, column, span):
            found.setdefault(value, (where, span))
    is_of_sites = asks_for_site(column)
    for choice in [True] if column.field.kind is Kind.YES_NO else column.field.choices:
        where, span = found.get(choice, ("", thing.span))
        if is_of_sites and (site := site_of(str(choice))):
            fits = _is_at(thing.site, site)
            detail = 1.5 * (bool(site.side) + len(site.regions) + (where == "own"))
            yield Option(choice, PRIORS["shared"] + detail if fits else UNSEEN, [f"{where} fits {fits}"], span)
        else:
            is_later = bool(where) and choice != next(iter(found))
            yield Option(choice, PRIORS.get(where, UNSEEN) - 2 * is_later, [f"named {where} {is_later}"], span)


def _named_choices(document: Document, column: Query, span: Span) -> Iterator[object]:
    passage = Passage(text := document[span], text, "", Role.NONE, [(0, 0)])
    found: list[tuple[object, int]] = [(one.choice, one.start) for one in column.find_choices(passage)]
    if column.field.kind is Kind.YES_NO:
        found = [(True, at) for term in column.terms for at, _ in find_term(term, text, passage.words, loosely=True)]
    for choice in column.choices_in_words:
        for term in other_words(choice):
            found += [(choice, at) for at, _ in find_term(term, text, passage.words)]
            joined = "".join(term)  # at the start of a compound, as in `matglasnodus`
            found += [(choice, one.start) for one in passage.words if len(joined) > 5 and one.folded.startswith(joined)]
    for value, start in sorted(found, key=lambda one: one[1]):
        is_denied = document.context(span[0] + start).negated and not column.is_denial(str(value))
        if not is_denied and not NOT_QUITE.search(text, 0, start):
            yield value


def _is_at(site: Site, choice: Site) -> bool:
    """The site is all that the choice says. It may leave out the organ, if that is not all of the choice."""
    details = {region for region in choice.regions if region[0] != "organ"}
    needed = details if details or choice.side else choice.regions
    return choice.side in (0, site.side) and site.may_be(choice) and needed <= site.regions


@lru_cache(maxsize=1000)
def asks_for_site(column: Query) -> bool:
    choices = column.field.choices
    is_named = not words_for("site").isdisjoint(words_of(f"{column.name} {column.subject}"))
    return 2 * sum(bool(site_of(own)) for own in choices) > len(choices) if choices else is_named


def _phrases(document: Document, names: Names, thing: Thing, column: Query) -> Iterator[Option]:
    """Any few words can be learned. The rules only know the words for a site, and the thing's own name."""
    words, likely = words_of(f"{column.name} {column.subject}"), dict[Span, float]()
    if asks_for_site(column):
        runs = [
            run
            for span in (*thing.first.own, *thing.first.shared)
            for run in _site_runs(document.tokens(span), "organ" in words)
        ]
        likely = dict.fromkeys([(run[0].start, run[-1].end) for run in runs][:1], PRIORS["own"])
    elif not words_for("name").isdisjoint(words) or all(map(names.name_of, topic_words(column))):
        likely = {(thing.first.lead or thing.first).head: PRIORS["own"]}
    yield from (Option([document[span]], prior, ["by rule"], span) for span, prior in likely.items())
    for clause in thing.first.own:
        tokens = document.tokens(clause)
        for at, first in enumerate(tokens):
            for length, last in enumerate(tokens[at : at + LONGEST_PHRASE], start=1):
                span = first.start, last.end
                inside = [f"has {stem}" for stem in document.stems(span)]
                edges = [f"from {first.word[:7]}", f"to {last.word[:7]}", f"head {span == thing.first.head}"]
                features = [f"length {length}", *inside, *edges, *around(document, span, clause)[:2]]
                yield Option([document[span]], -5.0, features, span)


def _site_runs(tokens: Sequence[Token], only_organ: bool) -> list[list[Token]]:
    """`Apex of the left lung` is one run."""
    runs: list[list[Token]] = [[]]
    for before, token in zip([None, *tokens], tokens, strict=False):
        is_numeral = before and before.word == "segment"
        if site_of(token.word).on("organ") if only_organ else is_site_word(token.word) or is_numeral:
            runs[-1].append(token)
        elif token.word not in word_list("function"):
            runs.append([])
    return sorted(filter(None, runs), key=lambda run: -len(run))

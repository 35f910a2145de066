"""From the mentions in a report to its things, each once, with the rules' view of whether it is really there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from dragon_baseline.extraction.ranking.document import Document, Span
from dragon_baseline.extraction.ranking.mentions import Mention, MentionFinder
from dragon_baseline.extraction.ranking.names import GENERAL_NAME, Names, is_adjective, known_name
from dragon_baseline.fields.rows import MOST_ROWS
from dragon_baseline.text.context import Context
from dragon_baseline.text.measurements import is_telling
from dragon_baseline.text.sections import Role
from dragon_baseline.text.sites import Site, site_of, words_for
from dragon_baseline.text.terms import fold, likeness

# In log odds: how likely a plain mention is a thing, and what speaks against it.
PLAIN = 4.0
DOUBTS = {"denied": 9, "aside": 8, "other organ": 8, "announces": 7, "other kind": 5, "any lesion": 5, "adjective": 5}
DOUBTS |= {"uncertain": 2, "unnamed": 1, "bare": 1}
LOOK_AHEAD = 20  # mentions
ROUNDING = 0.12  # that a conclusion may be off from the size in the findings


@dataclass(eq=False)
class Thing:
    first: Mention
    site: Site
    doubts: list[str]
    repeats: list[Mention] = field(default_factory=list)

    @property
    def prior(self) -> float:
        return PLAIN - sum(DOUBTS[own] for own in self.doubts)

    @property
    def clauses(self) -> list[Span]:
        return [span for mention in (self.first, *self.repeats) for span in mention.own]

    @property
    def span(self) -> Span:
        """All that the report says of it in one go."""
        return self.first.own[0][0], self.first.own[-1][1]


def find_things(document: Document, names: Names, tagged: Sequence[Span] = ()) -> list[Thing]:
    """Also those that the rules think are not there."""
    things: list[Thing] = []
    mentions = MentionFinder(document, names, tagged).mentions
    for at, mention in enumerate(mentions):
        if len(things) == MOST_ROWS:
            break
        site = mention.site
        for span in mention.shared:
            site = site.joined(site_of(document[span]))
        mention.announces |= _sums_up(document, mention, mentions[at + 1 : at + LOOK_AHEAD])
        thing = Thing(mention, site, _doubts(document, names, mention, site))
        earlier = [one for one in things if one.prior > 0 and thing.prior > 0 and _repeats(document, thing, one)]
        if not earlier:
            things.append(thing)
        elif not mention.is_plural:
            same = max(earlier, key=partial(_likeness, document, thing))
            same.repeats.append(mention)
            same.site = same.site.joined(site) if len(earlier) == 1 else same.site
    if any(thing.prior > 0 and "bare" not in thing.doubts for thing in things):
        for thing in things:  # Beside things that are described, a bare name is a title or a summary.
            thing.doubts += ["announces"] * ("bare" in thing.doubts and not thing.first.number and not thing.repeats)
    return things


def _likeness(document: Document, thing: Thing, other: Thing) -> tuple[int, ...]:
    shared = set(document.stems(*thing.first.own)).intersection(document.stems(*other.first.own))
    regions = thing.site.regions & other.site.regions
    return (
        thing.first.size is not None and thing.first.size == other.first.size,
        len(regions),
        sum(map(is_telling, shared)),
        -len(other.repeats),
    )


def _doubts(document: Document, names: Names, mention: Mention, site: Site) -> list[str]:
    named, sentence = mention.lead or mention, document.sentence_at(mention.head[0])
    said, words = document.context(mention.head[0]), document.tokens(*mention.own, *named.own)
    organs = (
        site.on("organ") or named.site.on("organ") or site_of(document[sentence.start, mention.head[0]]).on("organ")
    )
    organs = organs or site_of(sentence.heading).on("organ")
    following = [one.word for one in words if one.start >= named.head[1]][:1]
    is_kind = any(known_name(word) or word in words_for("unspecific") for word in following)
    is_reason = mention.size is None and not site.side and any(one.word in words_for("reason") for one in words[:2])
    signs = {
        "denied": said.negated,
        "aside": not names.query.counts(said & ~Context.PAST if mention.size else said)
        or sentence.text.endswith("?")
        or is_reason,
        "other organ": bool(names.organs and organs and not names.organs & organs),
        "announces": mention.announces,
        "any lesion": mention.name == GENERAL_NAME
        and not names.name_of(GENERAL_NAME)
        and not (names.organs & site.on("organ") and (mention.size or mention.number)),
        "other kind": not all(
            any(likeness(fold(own), fold(one.word)) > 0.7 for one in words) for own in names.modifiers
        ),
        "adjective": is_adjective(document[named.head].lower())
        and mention.size is None
        and not is_kind
        and not document[named.head].endswith("d"),
        "uncertain": said.uncertain,
        "unnamed": mention.lead is not None,
        "bare": mention.size is None and not site.side and all(axis == "organ" for axis, _ in site.regions),
    }
    return [name for name, holds in signs.items() if holds]


def _sums_up(document: Document, mention: Mention, later: Sequence[Mention]) -> bool:
    """`There are two nodules` is no thing of its own, if the report goes on to describe them."""
    role = document.sentence_at(mention.head[0]).role
    described = [
        one
        for one in later
        if one.name == mention.name and not one.is_plural and one.site.may_be(mention.site)
        if document.sentence_at(one.head[0]).role is role and not document.context(one.head[0]).negated
    ]
    return mention.is_plural and mention.size is None and len(described) >= (2 if mention.site.side else 1)


def _repeats(document: Document, thing: Thing, earlier: Thing) -> bool:
    mention, first = thing.first, earlier.first
    if mention.number and first.number:
        return mention.number == first.number
    is_same_kind = mention.name == first.name or GENERAL_NAME in (mention.name, first.name)
    if not is_same_kind or not thing.site.may_be(earlier.site):
        return False
    ours, theirs = (document.sentence_at(own.head[0]) for own in (mention, first))
    sizes_fit = mention.size is None or first.size is None or math.isclose(mention.size, first.size, rel_tol=ROUNDING)
    if ours.role is not theirs.role and ours.role in (Role.CONCLUSION, Role.ADDENDUM):
        return sizes_fit or mention.is_plural or (ours.role is Role.ADDENDUM and bool(thing.site))
    words = [one.word for one in document.tokens((mention.own[0][0], mention.head[0]))]
    is_largest = words_for("largest").intersection(one.word for one in document.tokens(*mention.own))
    is_elsewhere = ours.heading != theirs.heading and not (mention.number or first.number)
    if mention.size and mention.size == first.size and (is_largest or is_elsewhere):  # a summary under any heading
        return True
    is_listed = ours is theirs or (ours.entry and theirs.entry and ours.entry != theirs.entry)
    if mention.lead or is_listed or not sizes_fit or (words_for("another") | words_for("new")).intersection(words):
        return False
    # A report without headings may still have its conclusion in a later paragraph.
    has_conclusion = any(sentence.role is Role.CONCLUSION for sentence in document.sentences)
    is_in_same_part = has_conclusion or ("\n" in document.text and "\n" not in document[theirs.end, ours.start])
    is_said_again = not is_in_same_part and mention.size == first.size
    is_vague = mention.size is None and not (is_in_same_part and thing.site and first.size)
    return is_vague or is_said_again or not words_for("known").isdisjoint(words[-2:])

"""Give the things in a patient's successive reports one number each, by their number, site and size."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import PHRASE, RowValues, best_pairs
from dragon_baseline.text.amounts import find_amounts
from dragon_baseline.text.cues import words_of
from dragon_baseline.text.measurements import Time
from dragon_baseline.text.sites import Site, find_number, site_of, words_for

FIRST, NEW, SAME, UNCERTAIN = "first", "new", "same", "uncertain"
PLAUSIBLE = 3.0  # the score, in log odds, of two sightings of which nothing is known
CLEAR_LEAD = 1.0  # over the next best way to link, below which a link is uncertain


class Sighting(NamedTuple):
    number: str
    site: Site
    size: float | None
    earlier_size: float | None
    is_new: bool
    traits: dict[str, str]  # its choices that are no site

    @classmethod
    def of(cls, field: Field, row: RowValues) -> Self:
        text, stated = row[PHRASE], {name: own for name, own in field.columns.items() if row.get(name)}
        words = {name: str(row[name]) for name, own in stated.items() if own.kind in (Kind.CLASSES, Kind.ENTITIES)}
        sized = next((name for name, own in field.columns.items() if own.unit), "")
        amounts = [own for own in find_amounts(text, field.columns[sized].unit if sized else "mm") if own.has_unit]
        current, earlier = ([own.value for own in amounts if own.time is time] for time in (Time.CURRENT, Time.EARLIER))
        return cls(
            find_number(text),
            site_of(" ".join(words.values())).joined(site_of(text)),
            row.get(sized) or next(iter(current), None),
            next(iter(earlier), None),
            not words_for("new").isdisjoint(words_of(text)),
            {name: word for name, word in words.items() if not site_of(word)},
        )

    def score(self, before: Self) -> float:
        """How well it fits an earlier sighting. Under zero, it is more likely another thing."""
        score = (
            PLAUSIBLE
            - 6 * self.is_new
            - 7.5 * (not _lobe(self.site).may_be(_lobe(before.site)))
            - 1.5 * (not self.site.may_be(before.site))
        )
        score += min(len(self.site.regions & before.site.regions), 3) / 3
        score += sum(
            0.5 if own == before.traits[name] else -1.5 for name, own in self.traits.items() if name in before.traits
        )
        if self.number and before.number:
            score += 5 if self.number == before.number else -4
        if self.earlier_size and before.size:
            return score + (3 if math.isclose(self.earlier_size, before.size, rel_tol=0.06) else -2)
        if self.size and before.size:
            return score - 3 * abs(math.log(abs(self.size / before.size)))
        return score - 0.7


def _lobe(site: Site) -> Site:
    """Readers agree on the organ, the side and the lobe, but place a thing differently within that."""
    regions = (own for own in site.regions if own[0] in ("organ", "level") and own[1] != "hilar")
    return Site(site.side, frozenset(regions))


class Link(NamedTuple):
    thing: int  # from 1, in the order of first sightings
    how: str


def link_things(field: Field, reports: Sequence[Sequence[RowValues]]) -> list[list[Link]]:
    """The reports are one patient's, in order of time."""
    known: list[tuple[Sighting, int]] = []  # each thing as it was last seen, and in which report
    links = []
    for report, rows in enumerate(reports):
        sightings = [Sighting.of(field, row) for row in rows]
        scores = np.array([[one.score(old) - (seen < report - 1) for old, seen in known] for one in sightings])
        scores = scores.reshape(len(sightings), len(known))
        pairs, own = dict(best_pairs(scores)), []
        for at, sighting in enumerate(sightings):
            if (thing := pairs.get(at)) is None:
                is_doubtful = bool((abs(scores[at]) < CLEAR_LEAD).any())
                own.append(Link(len(known) + 1, UNCERTAIN if is_doubtful else NEW if report else FIRST))
                known.append((sighting, report))
            else:
                own.append(Link(thing + 1, SAME if _lead(scores, at, thing) >= CLEAR_LEAD else UNCERTAIN))
                known[thing] = sighting._replace(site=sighting.site.joined(known[thing][0].site)), report
        links.append(own)
    return links


def _lead(scores: np.ndarray, row: int, column: int) -> float:
    """What the best way to link would lose without this one link."""
    without = scores.copy()
    without[row, column] = 0
    best, other = (sum(own[pair] for pair in best_pairs(own)) for own in (scores, without))
    return float(best - other)

"""Stage two by rule: put a patient's rows into entity groups, and each group's days into episodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from dragon_baseline.studies.lunguage.lexicon import singular
from dragon_baseline.studies.lunguage.rows import DEVICE, POSITIVE, SYMPTOM, Row
from dragon_baseline.studies.lunguage.sites import regions_of, side_of
from dragon_baseline.text.lexicon import side_of as side_code
from dragon_baseline.text.sites import Site

# Days between two positive mentions. After a short gap an episode needs a word of continuity; a long gap ends it.
SHORT_GAP, LONG_GAP = 30, 180
TRENDS = ("onset", "improved", "worsened")
CONTINUITY = ("improved", "worsened", "no change")


@dataclass(frozen=True)
class Sighting:
    day: int  # since the patient's first study
    row: Row

    @property
    def site(self) -> Site:
        # A device that moves is still the same device.
        regions = () if self.row["cat"] == DEVICE else regions_of(self.row["location"])
        return Site(side_code(side_of(self.row["location"])), frozenset(("region", name) for name in regions))

    @property
    def is_positive(self) -> bool:
        return self.row["dx_status"] == POSITIVE


Place = tuple[str, int]  # an entity group, and an episode in it


def group_by_rule(sightings: Sequence[Sighting]) -> list[Place]:
    """`sightings` are in order of time."""
    groups: dict[str, list[list[int]]] = {}
    # The rows that say most about their site go first, so that a vague row cannot tie two sites together.
    for index in sorted(
        range(len(sightings)), key=lambda i: (not sightings[i].site.side, not sightings[i].site.regions)
    ):
        candidates = groups.setdefault(sightings[index].row["normed_ent"], [])
        same = [group for group in candidates if sightings[group[0]].site == sightings[index].site]
        fitting = same or [group for group in candidates if _may_be(sightings[index].site, sightings[group[0]].site)]
        if len(fitting) == 1:
            fitting[0].append(index)
        else:  # a doubtful row stays apart
            candidates.append([index])
    places: dict[int, Place] = {}
    taken: Counter[str] = Counter()
    for group in sorted(sorted(group) for candidates in groups.values() for group in candidates):
        members = [sightings[index] for index in group]
        name = _name(members)
        taken[name] += 1
        name += f" ({taken[name]})" * (taken[name] > 1)
        episodes = _episodes(members)
        places |= {index: (name, episodes[sightings[index].day]) for index in group}
    return [places[index] for index in range(len(sightings))]


def _may_be(vague: Site, precise: Site) -> bool:
    return vague.side in (0, precise.side) and vague.may_be(precise)


def _name(members: Sequence[Sighting]) -> str:
    """The entity and its first location. A name heads every study, so it has a trend only if no row is negative."""
    positives = [member.row for member in members if member.is_positive]
    rows = positives or [member.row for member in members]
    location = next((row["location"] for row in rows if row["location"]), "")
    trend = next((rows[-1][name] for name in TRENDS if rows[-1][name]), "") if len(positives) == len(members) else ""
    # The words `heart size` or `findings` alone would not say what is wrong.
    words, normed = rows[0]["ent"], rows[0]["normed_ent"]
    is_vague = (rows[0]["measurement"] or normed.endswith("abnormality")) and singular(words) not in normed
    entity = normed if is_vague else words
    return " ".join(filter(None, (entity, location, trend)))


def _episodes(members: Sequence[Sighting]) -> dict[int, int]:
    """The number of the episode on each day."""
    category, episodes = members[0].row["cat"], {}
    episode, last_day, was_positive = 1, None, False
    for day, own in groupby(members, key=lambda member: member.day):
        positives = [member.row for member in own if member.is_positive]
        if last_day is not None:
            continues = any(row[name] for row in positives for name in CONTINUITY)
            episode += _starts_episode(category, was_positive, bool(positives), day - last_day, continues)
        episodes[day], last_day, was_positive = episode, day, bool(positives)
    return episodes


def _starts_episode(category: str, was_positive: bool, is_positive: bool, gap: int, continues: bool) -> bool:
    if category == DEVICE:
        return is_positive and not was_positive
    if not (was_positive and is_positive):
        return was_positive != is_positive
    if category == SYMPTOM:
        return not continues
    return gap > (LONG_GAP if continues else SHORT_GAP)

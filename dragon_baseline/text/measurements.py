"""The numbers of a report as a reader takes them: with their axes and unit, what they measure, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import groupby, pairwise

from dragon_baseline.text.context import EARLIER, scopes_of
from dragon_baseline.text.cues import cues_of, spelled_out, word_list, words_of
from dragon_baseline.text.quantities import Quantities
from dragon_baseline.text.report import Report
from dragon_baseline.text.units import measure_of, unit_at

NEAR = 4  # words from a cue to its number
LONGEST_OWNER = 24  # words


class Time(IntEnum):
    CURRENT = 0
    EARLIER = 1
    CHANGE = 2  # the 3 mm of `has grown by 3 mm`


@dataclass(slots=True)
class Measurement:
    """One number, or the several of `3 x 2 cm` or `3-4 cm`."""

    numbers: range  # among the report's quantities
    words: range  # with the unit
    unit: str  # as written, if it is a known one
    time: Time = Time.CURRENT
    owner: range = range(0)  # the words that say what was measured, which may be in the sentence before


def find_measurements(report: Report, quantities: Quantities) -> list[Measurement]:
    if not quantities.positions:
        return []
    found, sentence_of = list(_group(report, quantities)), report.sentence_of
    firsts, last_owner = sentence_of.searchsorted(range(-1, len(report.sentences) + 1)).tolist(), range(0)
    for index, group in groupby(found, key=lambda one: sentence_of[one.words.start]):
        before, first, end = firsts[index : index + 3]
        if last_owner.stop <= before:
            last_owner = range(before, first)
        own = list(group)
        _tell_times(report, own, range(first, end))
        last_owner = _find_owners(report, own, range(first, end), last_owner)
    return found


def _group(report: Report, quantities: Quantities) -> Iterator[Measurement]:
    words, positions, first = report.lower, quantities.positions, 0
    axis_links, range_links = report.lexicon.axis_links, report.lexicon.range_links
    for index, (position, following) in enumerate(pairwise([*positions, -1])):
        link = words[following - 1] if following - position in (2, 3) else ""
        has_own_unit = following - position == 3
        if link in axis_links and (not has_own_unit or measure_of(words[position + 1])):
            continue
        if link in range_links and not has_own_unit and not _is_change(report, positions[first]):
            continue
        unit = unit_at(report.source, int(report.starts[position]) + len(words[position]))
        end = int(report.starts.searchsorted(unit.end())) if unit else position + 1
        yield Measurement(range(first, index + 1), range(positions[first], end), unit[1] if unit else "")
        first = index + 1


def _is_change(report: Report, position: int) -> bool:
    """`From 6 to 9 mm` is a range, unless something has grown or shrunk."""
    sentence = report.sentences[report.sentence_of[position]]
    return "changes" in scopes_of(sentence.text).kinds and "from" in _kinds_before(report, position, 1)


def _kinds_before(report: Report, position: int, words: int) -> set[str]:
    """The kinds of the cues that end among so many words before this one."""
    sentence = report.sentences[report.sentence_of[position]]
    scopes = scopes_of(sentence.text)
    if not scopes.cues:
        return set()
    return scopes.kinds_ending(*(report.starts[[max(position - words, 0), position]] - sentence.start).tolist())


def _tell_times(report: Report, measurements: Sequence[Measurement], sentence: range) -> None:
    kinds = scopes_of(report.sentences[report.sentence_of[sentence.start]].text).kinds
    for one in measurements:
        if report.contexts[one.words.start] & EARLIER:
            one.time = Time.EARLIER
        elif "by" in kinds and "changes" in kinds and "by" in _kinds_before(report, one.words.start, 1):
            one.time = Time.CHANGE
    if len(measurements) < 2 or kinds.isdisjoint(("now", "becomes", "changes")):
        return
    for at, one in enumerate(measurements):
        before = next((own for own in measurements[max(at - NEAR, 0) : at][::-1] if _are_alike(own, one)), None)
        if before and _follows_in_time(report, before, one, is_changing="changes" in kinds):
            before.time = Time.EARLIER
        elif before and "changes" in kinds and report.lower[one.words.start - 1] == "from":
            one.time = Time.EARLIER  # `has grown to 9 mm from 6 mm`


def _are_alike(first: Measurement, second: Measurement) -> bool:
    one, other = measure_of(first.unit), measure_of(second.unit)
    is_next = first.numbers.stop == second.numbers.start
    return one[0] == other[0] if one and other else is_next and not one


def _follows_in_time(report: Report, first: Measurement, second: Measurement, *, is_changing: bool) -> bool:
    gap = second.words.start - first.words.stop
    link = _kinds_before(report, second.words.start, min(gap, 2))
    if "now" in _kinds_before(report, second.words.start, min(gap, NEAR)):
        # In `a cyst of 5 mm and now a nodule of 7 mm`, both are today's.
        between = report.lower[max(first.words.stop, second.words.start - NEAR) : second.words.start]
        return bool(first.unit) == bool(second.unit) and not any(map(is_telling, between))
    if gap and not report.lower[second.words.start - 1].isalpha() and "becomes" in link:  # an arrow
        return True
    has_start = "from" in _kinds_before(report, first.words.start, 2)
    return has_start and gap <= NEAR and ("becomes" in link or ("to" in link and is_changing))


def _find_owners(report: Report, measurements: Sequence[Measurement], sentence: range, last_owner: range) -> range:
    """Each size ends a stretch of the sentence, with its clause. One that names nothing is about what came before."""
    start, waiting = sentence.start, []
    sizes = [one for one in measurements if one.unit]
    limits = dict(zip((one.words.start for one in sizes), [one.words.start for one in sizes[1:]], strict=False))
    for one in measurements:
        waiting.append(one)
        if not one.unit and one is not measurements[-1]:
            continue
        limit = min(limits.get(one.words.start, sentence.stop), one.words.stop + LONGEST_OWNER)
        end = next((at for at in range(one.words.stop, limit) if _ends_clause(report.lower[at])), limit)
        stretch = range(max(start, waiting[0].words.start - LONGEST_OWNER), end)
        # What follows an earlier size mostly says when it was measured.
        naming = report.lower[stretch.start : one.words.start if one.time else end]
        is_named = any(is_telling(word) and not report.lexicon.side(word) for word in naming)
        last_owner = stretch if is_named or not last_owner else last_owner
        for own in waiting:
            own.owner = last_owner
        start, waiting = end, []
    return last_owner


def owner_stems(report: Report, measurement: Measurement) -> list[str]:
    return [word[:6] for word in report.lower[measurement.owner.start : measurement.owner.stop] if is_telling(word)]


def only_measures(sentence: str) -> bool:
    """Whether it gives a number, and does not say of what."""
    words = words_of(sentence)
    return any(word[0].isdigit() for word in words) and any(map(measure_of, words)) and not any(map(is_telling, words))


def _ends_clause(word: str) -> bool:
    return word in ",;()" or word in word_list("links")


@lru_cache(maxsize=200_000)
def is_telling(word: str) -> bool:
    """Whether a word in lower case can name a finding or a site, unlike `measures`, `previously` or `mm`."""
    plain = spelled_out(word)[0]
    if len(word) < 3 or not word.isalpha() or plain in word_list("function") or plain in word_list("measuring"):
        return False
    return not measure_of(word) and not cues_of("cues").longest_at([plain], 0) and plain not in word_list("times")

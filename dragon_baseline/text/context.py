"""What a sentence says of a term: that it is denied, doubted, in the past, hypothetical or someone else's.

As in ConText (Harkema et al., 2009), a cue reaches forwards or backwards until something ends its scope. In a form,
such as `Pneumothorax: No`, the value decides about its key. `cues.py` has the words.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag
from functools import cached_property, lru_cache
from operator import or_

from dragon_baseline.text.cues import TOKEN, Cue, cues_of, spelled_out, word_list, words_of

LONGEST_REACH = 60  # words from a cue, so that the work on endless text does not grow with its square
LONGEST_CUE = 8  # words
LONGEST_KEY = 5  # words, where nothing but a capital letter parts a key from the value before it
BEFORE_VALUE = {"-", ":", "?", "("}
PAUSES = {",", ";", ":", "(", ")", "-"}
ASIDES = {"which", "now", "is", "are", "has", "have", "been", "since", "can"}


class Context(IntFlag):
    NEGATED = 1
    UNCERTAIN = 2
    HISTORICAL = 4  # it is in the patient's history, and may still hold
    PAST = 8  # it is said of an earlier time
    HYPOTHETICAL = 16
    OTHER_PERSON = 32
    ASKED = 64  # it stands in the question that the report answers
    EARLIER = 128  # a number here is an earlier value, though its finding may still be there

    @property
    def negated(self) -> bool:
        return Context.NEGATED in self

    @property
    def uncertain(self) -> bool:
        return Context.UNCERTAIN in self


# The loops below use plain numbers, which are many times faster than flags.
NEGATED, UNCERTAIN, HISTORICAL, PAST, HYPOTHETICAL, OTHER_PERSON, ASKED, EARLIER = map(int, Context)
# With one of these, a mention does not tell what this examination found in this patient.
ASIDE = HISTORICAL | PAST | HYPOTHETICAL | OTHER_PERSON | ASKED
ANSWERS = {"negated": NEGATED, "uncertain": UNCERTAIN, "affirmed": 0}
# The contexts that run on through a list, with the cues that end them.
FORWARDS = {
    "historical_next": (HISTORICAL, {"ends_scope", "ends_denial", "now"}),
    "hypothetical_next": (HYPOTHETICAL, {"ends_scope", "now"}),
    "other_person_next": (OTHER_PERSON, {"ends_scope", "patient"}),
}
BACKWARDS = {
    "historical_previous": HISTORICAL,
    "hypothetical_previous": HYPOTHETICAL,
    "other_person_previous": OTHER_PERSON,
    "earlier_previous": EARLIER,
}
OF_SETTING = {*FORWARDS, *BACKWARDS, "condition", "earlier_next", "past"}
OF_DENIAL = {"negates_next", "negates_previous", "doubts_next", "doubts_previous", "reopens_next"}


def context_at(sentence: str, start: int, end: int, clause_starts: tuple[int, ...] = ()) -> Context:
    """What a sentence says of the term at these characters. No cue reaches across one of `clause_starts`.

    >>> context_at("Can't exclude pneumonia", 14, 23)
    <Context.UNCERTAIN: 2>
    """
    return Context(scopes_of(sentence, clause_starts).of_characters(start, end))


def is_answer(text: str) -> bool:
    """Whether the whole text is an answer such as a form has."""
    words = words_of(text.rstrip("."))
    return bool(words) and _answer_at(words, 0)[1] == len(words)


class Scopes:
    """What the cues of one sentence say at each of its words."""

    def __init__(self, sentence: str, clause_starts: tuple[int, ...] = ()) -> None:
        self.sentence = sentence
        self.words = words_of(sentence)
        if "   " in sentence or "\t" in sentence:
            self.words, self.starts = _without_idle_gaps(sentence, self.words, self.starts)
        self.breaks = {bisect_left(self.starts, start) for start in clause_starts}
        self.cues = {cue.first: cue for cue in cues_of("cues").find(self.words)}
        self.answered = {} if BEFORE_VALUE.isdisjoint(self.words) else dict(self._read_forms())
        self.kinds = {kind for cue in self.cues.values() for kind in cue.kinds}
        has_denial = not self.kinds.isdisjoint(OF_DENIAL)
        self.ahead = self._reach_forwards() if has_denial else [0] * len(self.words)
        self.behind = self._reach_backwards() if has_denial else {}
        self.settings = self._find_settings()
        self.changes = self._find_changes()

    @cached_property
    def starts(self) -> list[int]:
        tokens = list(TOKEN.finditer(self.sentence))
        if len(tokens) == len(self.words):
            return list(map(re.Match.start, tokens))
        return [found.start() for found in tokens for _ in spelled_out(found[0])]

    def _find_changes(self) -> list[tuple[int, int]]:
        """The characters at which the context of single words changes, each with the new one."""
        if not (self.answered or self.behind or any(self.ahead) or any(self.settings)):
            return [(0, 0)]
        each = list(map(or_, self.ahead, self.settings))
        for at in (*self.answered, *self.behind, *(at - 1 for at in range(1, len(each)) if self.words[at] == ":")):
            each[at] = self._of_words(at, at)
        return [(0, each[0]), *((self.starts[at], own) for at, own in enumerate(each) if at and own != each[at - 1])]

    def of_characters(self, start: int, end: int) -> int:
        first, last = max(bisect_right(self.starts, start) - 1, 0), bisect_left(self.starts, end) - 1
        return self._of_words(first, last) if first <= last else 0

    def _of_words(self, first: int, last: int) -> int:
        setting = self.settings[first] | self.settings[last]
        if last in self.answered:
            return self.answered[last] | setting
        if self.words[last + 1 : last + 2] == [":"] and (repeat := self._repeat_in_value(last)):
            first = last = repeat
        ahead, (behind, comma) = self.ahead[first], self.behind.get(last, (0, 0))
        # In `No effusion, pneumonia cannot be excluded`, the second statement is beyond the first one's `no`.
        if comma and self.ahead[comma] & NEGATED:
            ahead &= ~NEGATED
        return ahead | behind | setting

    def kinds_ending(self, start: int, end: int) -> set[str]:
        """The kinds of the cues whose last word starts among these characters."""
        first, stop = bisect_left(self.starts, start), bisect_left(self.starts, end)
        near = (self.cues[at] for at in range(first - LONGEST_CUE, stop) if at in self.cues)
        return {kind for cue in near if first < cue.end <= stop for kind in cue.kinds}

    def _kinds_at(self, at: int) -> frozenset[str]:
        return self.cues[at].kinds if at in self.cues else frozenset()

    def _read_forms(self) -> Iterator[tuple[int, int]]:
        """The words of each key that has a plain answer. Such an answer reaches nothing else."""
        start = 0
        for separator, word in enumerate(self.words):
            if separator < start or word not in BEFORE_VALUE:
                continue
            answer, end = _answer_at(self.words, _past_separator(self.words, separator))
            if answer and self._ends_value(end):
                yield from ((word, ANSWERS[answer]) for word in self._key(start, separator))
                for at in range(separator, end):
                    self.cues.pop(at, None)
                self.breaks.add(start := end)

    def _is_capital(self, at: int) -> bool:
        return self.sentence[self.starts[at]].isupper()

    def _ends_value(self, end: int) -> bool:
        rest = self.words[end : end + LONGEST_KEY + 1]
        return not rest or not (rest[0][0].isalnum() or rest[0] == "/") or (self._is_capital(end) and ":" in rest)

    def _key(self, start: int, separator: int) -> range:
        words = range(separator - 1, start - 1, -1)
        stop = next(
            (at for at in words if self.words[at] in (":", ";") or (at + 1 in self.breaks and at + 1 != separator)),
            start - 1,
        )
        if stop >= start and self.words[stop] == ":":
            # The value of an earlier key ends at the last comma or capital letter.
            commas = [at for at in range(stop, separator) if self.words[at] == ","]
            capitals = [
                at - 1 for at in range(stop + 2, separator) if self._is_capital(at) and not self._is_capital(at - 1)
            ]
            stop = max([stop, *commas, *capitals])
        return range(stop + 1, separator)

    def _repeat_in_value(self, last: int) -> int | None:
        """In `Effusion: no large effusion`, the key is only a heading for what the value says of it."""
        stem, value = self.words[last].removesuffix("s"), self.words[last + 2 : last + LONGEST_REACH]
        return next((at for at, word in enumerate(value, start=last + 2) if word.removesuffix("s") == stem), None)

    def _reach_forwards(self) -> list[int]:
        states: list[int] = []
        state = doubt_end = 0
        for at in sorted(self.cues.keys() | self.breaks):
            states += [state] * (at - len(states))
            kinds = self._kinds_at(at)
            if at in self.breaks or "ends_scope" in kinds or "ends_denial" in kinds:
                state = 0
            states.append(state)
            if "negates_next" in kinds:
                # `Probably no effusion` keeps its doubt, and `possible edema, no mass` does not.
                state = NEGATED | (UNCERTAIN if "doubts_next" in kinds else state & UNCERTAIN * (at == doubt_end))
            elif "reopens_next" in kinds:
                state = UNCERTAIN
            elif "doubts_next" in kinds and (not state & NEGATED or self.words[at - 1] in (",", "and")):
                state, doubt_end = UNCERTAIN, self.cues[at].end
            elif "ends_negation" in kinds and state & NEGATED:
                state = 0
        return states + [state] * (len(self.words) - len(states))

    def _reach_backwards(self) -> dict[int, tuple[int, int]]:
        """For each word that a later cue reaches, what that says, and the comma at which it stops, if any."""
        reached: dict[int, tuple[int, int]] = {}
        for first, _, kinds in reversed(self.cues.values()):
            if said := NEGATED * ("negates_previous" in kinds) | UNCERTAIN * ("doubts_previous" in kinds):
                words = self._statement_before(first)
                comma = words.start - 1 if self.words[words.start - 1 : words.start] == [","] else 0
                reached |= dict.fromkeys(words, (said, comma))
        return reached

    def _statement_before(self, first: int) -> range:
        is_list, start = False, max(first - LONGEST_REACH, 0)
        for at in reversed(range(start, first)):
            is_near = at >= first - 2 and self.words[at] in ("which", "but", "now", "nu")  # `An effusion, now resolved`
            ends = not (is_near or self._kinds_at(at).isdisjoint(("ends_scope", "ends_denial")))
            # A comma parts two statements, unless they are a list or the cue is all that follows it.
            is_apart = self.words[at] == "," and not is_list and not ASIDES.issuperset(self.words[at + 1 : first])
            if at + 1 in self.breaks or ends or is_apart:
                return range(at + 1, first)
            is_list |= self.words[at] in word_list("conjunctions")
        return range(start, first)

    def _find_settings(self) -> list[int]:
        """For each word, whose it is and when: all contexts but negation and doubt."""
        settings = [0] * len(self.words)
        for cue in [] if self.kinds.isdisjoint(OF_SETTING) else self.cues.values():
            for context, words in self._reach(cue):
                for at in words:
                    settings[at] |= context
        return settings

    def _reach(self, cue: Cue) -> Iterator[tuple[int, range]]:
        for kind in cue.kinds:
            if kind in FORWARDS:
                yield FORWARDS[kind][0], self._list_after(cue, FORWARDS[kind][1])
            elif kind in BACKWARDS:
                yield BACKWARDS[kind], self._clause_before(cue)
                if kind == "other_person_previous" and not self._clause_before(cue):  # `In her mother, a melanoma`
                    yield OTHER_PERSON, self._list_after(cue, FORWARDS["other_person_next"][1])
            elif kind == "condition":
                yield HYPOTHETICAL, self._until(range(cue.end, len(self.words)), {",", ";"}, {"ends_scope"})
            elif kind == "earlier_next":
                yield EARLIER, self._clause_after(cue.end)
            elif kind == "past":
                yield self._reach_of_time(cue)

    def _list_after(self, cue: Cue, ends: set[str]) -> range:
        is_in_brackets = self.words[cue.first - 1 : cue.first] == ["("]
        return self._until(range(cue.end, len(self.words)), {")"} if is_in_brackets else set(), ends)

    def _reach_of_time(self, cue: Cue) -> tuple[int, range]:
        """A time holds for its own clause. Where the sentence compares, it only dates the numbers."""
        before, after = self._clause_before(cue), self._clause_after(cue.end)
        if not after and not any(self.words[at].isalpha() for at in before[:-1]):  # `Two years ago, he had`
            after = self._clause_after(min(cue.end + 1, len(self.words)))
        if self._has_number(after[:3]) and self._has_number(before):  # `9 mm last year 6 mm`
            before = range(cue.first, cue.first)
        inside = [*before[: -1 if self.words[cue.first][:4] in ("year", "mont", "jaar", "maan") else None], *after]
        outside = [*range(max(before.start - LONGEST_REACH, 0), before.start), *range(after.stop, len(self.words))]
        has_two_values = self._has_number(inside) and self._has_number(outside[: 2 * LONGEST_REACH])
        compares = has_two_values or "persists" in self.kinds or "changes" in self.kinds
        return EARLIER if compares else EARLIER | PAST, range(before.start, after.stop)

    def _has_number(self, words: Iterable[int]) -> bool:
        return any(self.words[at][0].isdigit() for at in words)

    def _clause_after(self, start: int) -> range:
        start += self.words[start : start + 1] == [":"]
        ends = {"ends_scope", "now", "to", "becomes"} if "changes" in self.kinds else {"ends_scope", "now", "becomes"}
        return self._until(range(start, len(self.words)), _clause_ends(), ends)

    def _clause_before(self, cue: Cue) -> range:
        words = self._until(range(cue.first - 1, -1, -1), _clause_ends(), {"ends_scope", "now", "earlier_next"})
        return range(cue.first - len(words), cue.first)

    def _until(self, words: range, signs: set[str] | frozenset[str], kinds: set[str]) -> range:
        """These words, up to one of the signs or a cue of one of the kinds."""
        for count, at in enumerate(words[:LONGEST_REACH]):
            if self.words[at] in signs or (at in self.cues and not kinds.isdisjoint(self.cues[at].kinds)):
                return words[:count]
        return words[:LONGEST_REACH]


scopes_of = lru_cache(maxsize=4_000)(Scopes)  # reports repeat their sentences


@lru_cache(maxsize=1)
def _clause_ends() -> frozenset[str]:
    return word_list("links") | PAUSES


def _without_idle_gaps(sentence: str, words: list[str], starts: list[int]) -> tuple[list[str], list[int]]:
    """A wide gap only counts beside an answer, because justified text has such gaps anywhere."""
    kept = [
        at
        for at, start in enumerate(starts)
        if not sentence[start].isspace()
        or any(_answer_at([own], 0)[0] in ("negated", "uncertain") for own in words[max(at - 1, 0) : at + 2])
    ]
    return [words[at] for at in kept], [starts[at] for at in kept]


def _past_separator(words: Sequence[str], at: int) -> int:
    """Where a value starts: after up to three signs, and after any boxes that are not ticked."""
    last = at + 3
    while at < min(last, len(words)) and words[at] in BEFORE_VALUE:
        at += 1
    past_boxes = at
    while words[past_boxes : past_boxes + 1] == ["unticked"] and past_boxes < at + 10:
        past_boxes += 2
    return past_boxes + 1 if words[past_boxes : past_boxes + 1] == ["ticked"] else at


def _answer_at(words: Sequence[str], at: int) -> tuple[str, int]:
    """The kind of answer that starts here, if any, and its end."""
    answers = cues_of("answers")
    found = answers.longest_at(words, at)
    if not found or not (kind := next((kind for kind in ANSWERS if kind in found.kinds), "")):
        return "", at
    end = found.end
    while kind == "negated" and (more := answers.longest_at(words, end)) and "trailing" in more.kinds:
        end = more.end
    while words[end : end + 1] == ["unticked"] and end + 1 < len(words):
        end += 2
    return kind, end

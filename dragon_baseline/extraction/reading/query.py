"""What a schema says about one field, as words to look for in a passage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.text.context import ASIDE, Context, context_at, scopes_of
from dragon_baseline.text.cues import word_list, words_of
from dragon_baseline.text.sites import site_of
from dragon_baseline.text.terms import (
    IN_BRACKETS,
    Term,
    content_words,
    find_term,
    fold,
    is_same_word,
    split_words,
    subject_of,
)

COUNTING = re.compile(
    r"(?i)\b(?:number of|how many|count of|aantal|hoeveel|anzahl|zahl der|wie ?viele"
    r"|n[oú]m[be]+r[eo] d[ei]?|cuánt\w+)\b"
)
TOTAL = re.compile(
    r"(?i)\b(?:total\w*|examined|removed|sampled|taken|totaal|onderzocht\w*|\w*gesamt\w*|untersucht\w*)\b"
)
OF_TOPIC = re.compile(r"\w .*?\b(?:of|van|von|der|des|del?|du|di) (.+)")
CODE = re.compile(r"([^\W\d_]{1,3})(\d+)([a-z]?)")
NUMERAL = re.compile(r"\d+[a-zA-Z]?|[A-Z]|[IVX]+")
ROMAN = dict(zip("123456", ["I", "II", "III", "IV", "V", "VI"], strict=True))
OTHER_NUMERAL = ROMAN | {roman: arabic for arabic, roman in ROMAN.items()}

BEFORE = Context.HISTORICAL | Context.PAST | Context.EARLIER
ASKED_FOR = {  # by the kind of cue in a description
    **dict.fromkeys(["historical_next", "historical_previous", "past", "earlier_next", "earlier_previous"], BEFORE),
    **dict.fromkeys(["other_person_next", "other_person_previous"], Context.OTHER_PERSON),
    "hypothetical_next": Context.HYPOTHETICAL,
}


class ChoiceMention(NamedTuple):
    choice: str
    start: int
    end: int
    is_labelled: bool  # it can hardly be meant for another field, as with `pT2` and `grade 2`


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    field: Field
    rule: str = ""  # the field's own part of the guideline

    @cached_property
    def subject(self) -> str:
        return subject_of(self.field.description)

    @property
    def is_question(self) -> bool:
        return self.subject.endswith("?")

    @cached_property
    def question(self) -> str:
        return self.subject if self.is_question else f"What is {self.subject}?"

    @cached_property
    def is_count(self) -> bool:
        return not self.field.unit and bool(COUNTING.search(self.subject))

    @cached_property
    def wants_total(self) -> bool:
        """It asks for the 20 of `3 of 20`."""
        return bool(TOTAL.search(self.subject)) and not re.search(r"(?i)\b(?:with|met|mit|con|avec)\b", self.subject)

    def is_counted_by(self, key: str) -> bool:
        """The key of a form's line announces a count, and is one of all or of some as the field is."""
        return bool(COUNTING.search(key)) and bool(TOTAL.search(key)) == self.wants_total

    @cached_property
    def is_negative(self) -> bool:
        """A description such as `no abnormality` turns the meaning of a denial round."""
        return self.is_denial(self.subject.rstrip("?"))

    @staticmethod
    def is_denial(text: str) -> bool:
        return any(context_at(f"{text}.", word.start, word.end).negated for word in split_words(text)) or bool(
            context_at(f"x: {text}", 0, 1).negated
        )

    @cached_property
    def has_only_codes(self) -> bool:
        """A small model does not know what a code stands for, so it could only guess one that is not spelled out."""
        return len(self._patterns) == len(self.field.choices) > 0 and not self.meanings

    @cached_property
    def zero_code(self) -> str | None:
        """The choice such as `M0`, which stands for finding nothing."""
        codes = (
            choice for choice in self.field.choices if (code := CODE.fullmatch(choice)) and code[2] + code[3] == "0"
        )
        return next(codes, None) if self.topic else None

    @cached_property
    def exact_terms(self) -> list[Term]:
        """The ways to name just what the field asks for. The field's own name may mean more than that."""
        others = [part for name in self.field.also_called for part in re.split(r"[()]", name)]
        names = [COUNTING.sub("", self.subject), *others, *[self._without_cues] * bool(self.asks_for)]
        return [term for term in map(content_words, names) if term]

    @cached_property
    def asks_for(self) -> Context:
        """The contexts that the description itself names, as `a family history of` and `the earlier size` do."""
        kinds = scopes_of(self.subject).kinds
        return Context(sum({context for kind, context in ASKED_FOR.items() if kind in kinds}))

    @cached_property
    def _without_cues(self) -> str:
        scopes = scopes_of(self.subject)
        cued = {at for cue in scopes.cues.values() if cue.kinds & ASKED_FOR.keys() for at in range(cue.first, cue.end)}
        return " ".join(word for at, word in enumerate(scopes.words) if at not in cued)

    def counts(self, said: Context) -> bool:
        """Whether a mention in this context, denied or not, is about what the field asks."""
        if Context.OTHER_PERSON in self.asks_for:
            return Context.OTHER_PERSON in said
        return not said & ASIDE & ~self.asks_for

    @cached_property
    def name_term(self) -> Term:
        return tuple(word for word in content_words(self.name) if word != fold(self.field.unit))

    @cached_property
    def topic(self) -> Term:
        """The `spleen` of `the length of the spleen`, which is all that a report may say before the value."""
        if found := OF_TOPIC.search(self._without_cues if self.asks_for else self.subject):
            return content_words(found[1])
        words = [word for word in words_of(self._without_cues) if len(word) > 1]
        is_size = self.field.kind is Kind.NUMBER and (self.asks_for or not word_list("measuring").isdisjoint(words))
        return content_words(" ".join(word for word in words if word not in word_list("measuring"))) if is_size else ()

    @cached_property
    def terms(self) -> list[Term]:
        return [term for term in dict.fromkeys([*self.exact_terms, self.name_term]) if term]

    @cached_property
    def meanings(self) -> dict[str, str]:
        """What the description says that each choice stands for, as in `1 is low, 2 is high`."""
        text, choices = self.field.description, self.field.choices
        places = [list(re.finditer(rf"(?<!\w){re.escape(choice)}(?!\w)", text)) for choice in choices]
        if not places or not all(places):
            return {}
        ordered = sorted((own[-1].span(), choice) for own, choice in zip(places, choices, strict=True))
        ends = [*(span[0] for span, _ in ordered[1:]), len(text)]
        meanings = {choice: _trim(text[span[1] : end]) for (span, choice), end in zip(ordered, ends, strict=True)}
        return meanings if all(meanings.values()) else {}

    @cached_property
    def texts(self) -> list[str]:
        """What to compare a passage's meaning with."""
        explained = [own.strip("()") for own in IN_BRACKETS.findall(self.field.description) if " " in own]
        return [self.subject, *explained, *self.field.also_called]

    @cached_property
    def choices_in_words(self) -> list[str]:
        return [choice for choice in self.field.choices if choice not in self._patterns]

    def find_choices(self, passage: Passage) -> list[ChoiceMention]:
        """A choice within a longer one, as `ductal` within `mixed ductal and lobular`, is not mentioned itself."""
        found = list(self._mentions(passage))
        return [
            one
            for one in found
            if not any(
                o.start <= one.start and one.end <= o.end and o.end - o.start > one.end - one.start for o in found
            )
        ]

    def _mentions(self, passage: Passage) -> Iterator[ChoiceMention]:
        for choice in self.field.choices:
            if pattern := self._patterns.get(choice):
                yield from (ChoiceMention(choice, *found.span(), True) for found in pattern.finditer(passage.text))
            for term in map(content_words, [self.meanings.get(choice, ""), "" if pattern else choice]):
                yield from (ChoiceMention(choice, *at, False) for at in find_term(term, passage.text, passage.words))
            if organ := self._organs.get(choice):
                named = (
                    own for own in passage.words if site_of(passage.text[own.start : own.end]).on("organ") == organ
                )
                yield from (
                    ChoiceMention(choice, own.start, own.end, False)
                    for own in named
                    if not is_same_word(fold(choice), own.folded)
                )

    @cached_property
    def _organs(self) -> dict[str, set[str]]:
        """For the choices that are just an organ, which a report may name by a part: `sigmoid` for `colon`."""
        sites = {choice: site_of(choice) for choice in self.field.choices if " " not in choice}
        return {choice: site.on("organ") for choice, site in sites.items() if not site.side and len(site.regions) == 1}

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        """For the choices that are codes, such as `T2`, and for those that need a word of the field: `grade 2`."""
        words = [own for own in re.findall(r"[^\W\d_]+", f"{self.name} {self.subject}") if content_words(own)]
        patterns = {}
        for choice in self.field.choices:
            if code := CODE.fullmatch(choice):
                patterns[choice] = _code_pattern(code[1], code[2], code[3], words)
            elif NUMERAL.fullmatch(choice) and words:
                # A word may also be cut down to its capital, as in `G2`.
                labels = rf"(?i:{'|'.join(words)})\w{{0,2}}\b[ :=(-]{{0,3}}|{self.name[0].upper()}-?(?=\d)"
                numerals = "|".join([choice, OTHER_NUMERAL.get(choice, choice)])
                next_to_label = rf"\b(?:{labels})(?:{numerals})[a-c]?(?!\w|[.,]\d)"
                ending_clause = rf"\b(?:{labels})(?:[\w.:]+ ){{1,2}}(?:{numerals})(?=[.,;)](?!\d)|$)"
                patterns[choice] = re.compile(f"{next_to_label}|{ending_clause}")
        return patterns


def _code_pattern(letters: str, digits: str, subdivision: str, words: list[str]) -> re.Pattern[str]:
    """A code may have small letters before it and a subdivision after it, and run into the next: `ypT3aN0`."""
    own = [word for word in words if word.lower().endswith(letters.lower()) and len(word) == len(letters) + 1]
    starts = [rf"\b[a-z]{{0,3}}{letters}", rf"(?<=\d)[a-z]{{0,2}}{letters}", *(rf"\b(?i:{word})" for word in own)]
    spellings = [rf"(?:{'|'.join(starts)}){digits}"]
    # OCR takes 0 for O and 1 for l. That can give a common word, so a prefix or another code must come before it.
    if (misread := digits.replace("0", "O").replace("1", "[lI]")) != digits:
        after_code = r"(?:(?<=[A-Z][\dl])|(?<=[A-Z][\dl][a-z]))[, ]{0,2}"
        spellings.append(rf"(?:\b[a-z]{{1,3}}|{after_code}){letters}{misread}")
        spellings.append(rf"\b{letters}{misread}(?=[a-z]?,? ?[A-Z][\dOX]\b)")
    ending = rf"(?i:{subdivision})" if subdivision else r"(?:[a-z]{1,2}|[A-D])?"
    return re.compile(rf"(?:{'|'.join(spellings)}){ending}(?=[a-z]?[A-Z][\dxXO]|(?![.,]\d)\W|$)")


def _trim(text: str) -> str:
    words = re.findall(r"[^\s,;:=().]+", text)
    kept = [index for index, word in enumerate(words) if content_words(word) and word not in ("means", "if")]
    return " ".join(words[kept[0] : kept[-1] + 1]) if kept else ""

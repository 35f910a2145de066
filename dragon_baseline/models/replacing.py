"""Replace a report's entities by their types, also where the model missed another mention of one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

FEWEST_LETTERS, FEWEST_DIGITS = 2, 4  # a shorter number is as likely to be a size
# These stand in many names, and identify nobody by themselves.
TITLES = {"dr", "drs", "dra", "prof", "mr", "mrs", "ms", "dhr", "mw", "mevr", "herr", "frau", "mme", "sr", "sra", "st"}
PARTICLES = {"van", "de", "den", "der", "het", "ten", "ter", "te", "von", "zu", "la", "le", "du", "del", "of", "the"}


def replace_entities(text: str, entities: Sequence[tuple[int, int, str]]) -> str:
    """Each entity becomes its type in square brackets. Of those that overlap, the first stands for all."""
    plain = _without_accents(text)
    spans = [*entities]
    for phrase, name in dict.fromkeys((plain[start:end], name) for start, end, name in entities):
        spans += [(*span, name) for span in _mentions(phrase, plain)]
    pieces, done = [], 0
    for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += [text[done:start], f"[{name}]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _mentions(phrase: str, text: str) -> Iterator[tuple[int, int]]:
    """The phrase with any spacing, and its names and long numbers by themselves."""
    words = re.findall(r"[^\W_]+", phrase)
    if len(digits := re.sub(r"\D", "", phrase)) >= FEWEST_DIGITS:
        numbers = {digits, *(word for word in words if word.isdecimal() and len(word) >= FEWEST_DIGITS)}
        # A number is grouped in many ways, but a decimal such as 20.21 is no year.
        spelled = (("[-./ ]?" if len(own) > 5 else "").join(own) for own in sorted(numbers, key=len, reverse=True))
        yield from _spans(rf"(?<!\d)(?:{'|'.join(spelled)})(?!\d)", text)
    if len(words) > 1 and not "".join(words).isdecimal():
        yield from _spans(r"(?i)\b" + r"[\W_]{1,3}".join(words) + r"\b", text)
    initials = f"(?:[{''.join(word[0].upper() for word in words)}]\\. ?)*"
    for word in words:
        is_name = word[0].isupper() or phrase.islower()
        if is_name and len(word) >= FEWEST_LETTERS and word[0].isalpha() and word.lower() not in TITLES | PARTICLES:
            # The name Long is no lung, so a word that had a capital must have one here too. An s may be possessive.
            first = word[0] if word[0].isupper() else f"(?i:{word[0]})"
            yield from _spans(rf"\b{initials}{first}(?i:{word[1:]}s?)\b", text)


def _spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in re.finditer(pattern, text))


def _without_accents(text: str) -> str:
    """Of the same length. Capitals are often typed without their accents."""
    return "".join(unicodedata.normalize("NFD", sign)[0] if sign < "\u0250" else sign for sign in text)

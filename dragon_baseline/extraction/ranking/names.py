"""What a field of rows asks for: the words that name its things, their organ, and what else must be said of them."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.text.cues import without_accents, word_list
from dragon_baseline.text.measurements import is_telling
from dragon_baseline.text.sites import body_words, is_site_word, site_of, words_for
from dragon_baseline.text.terms import OTHER_THING, WORD, Term, content_words, fold, is_same_word, subject_of

ENDINGS = "ies|us|um|is|es|en|ae|[aeiosy]|ta|n"
OF_ADJECTIVE = "ar|ic|al|aire?|are[nrs]?|ed|euze"
VERB_OR_ADJECTIVE = re.compile(r"(?:ed|ing|ly|ous|al|ar|ic|ive|ble|ende?|lijke?|ige?|aire?|ele|eerde?)$|^ge\w+[dtn]e?$")
GENERAL_NAME = "lesion"
NO_KIND_OF = ("schild", "speeksel")  # A thyroid is no lymph node, though both are a `klier`.


class Names:
    def __init__(self, name: str, field: Field) -> None:
        self.query, self.columns = Query(name, field), [Query(*column) for column in field.columns.items()]
        texts = [subject_of(text) for text in (field.description, *field.also_called)]
        self.organs = set().union(*(site_of(text).on("organ") for text in texts))
        phrases = [words for text in texts for words in _noun_phrases(text)]
        heads = [next(filter(known_name, words[::-1]), words[-1]) for words in phrases]
        self._names = {known_name(head) or head for head in heads}
        self.are_known = all(map(known_name, heads))
        lesions = {known_name(word) or word for word in body_words()["names"]["lesions"].split()}
        self.are_lesions = bool(self._names & lesions)  # Then a report may just call one a lesion.
        self._names |= lesions if GENERAL_NAME in self._names else set()
        self._patterns = {own: _pattern(tuple(_groups().get(own, [own]))) for own in sorted(self._names)}
        # The `solid` of `each solid nodule`. With several names, each could have words of its own.
        self.modifiers = [
            word for word in (phrases[0] if len(phrases) == 1 else []) if not (self.name_of(word) or is_site_word(word))
        ]
        units = (column.unit for column in field.columns.values() if column.kind is Kind.NUMBER)
        self.unit = next(filter(None, units), "mm")
        texts = [text for own in self.columns for text in (own.name, own.subject, *own.field.choices)]
        self._column_words = {word for text in texts for term in other_words(text) for word in term}

    def name_of(self, word: str) -> str:
        """The thing that a word names, if the field asks for it."""
        return next((name for name, pattern in self._patterns.items() if _fits(pattern, word)), "")

    def is_column_word(self, word: str) -> bool:
        return any(is_same_word(own, fold(word)) for own in self._column_words)

    def is_other_noun(self, word: str) -> bool:
        """Whether the word may name something else than the field's things, their sites and their columns."""
        is_known = is_site_word(word) or any(word in words_for(own) for own in ("another", "again", "new", "filling"))
        return is_telling(word) and not (is_known or VERB_OR_ADJECTIVE.search(word) or self.is_column_word(word))


@lru_cache(maxsize=100_000)
def known_name(word: str) -> str:
    """The usual English name, if the word is one of those for things that reports list."""
    return next((name for name, words in _groups().items() if _fits(_pattern(tuple(words)), word)), "")


@lru_cache(maxsize=1000)
def other_words(choice: str) -> list[Term]:
    """The ways to write a choice."""
    lines = ([content_words(own) for own in line.split("|")] for line in body_words()["names"]["choices"])
    return next((line for line in lines if content_words(choice) in line), [content_words(choice)])


def is_general(word: str) -> bool:
    """Such as `lesion` or `opacity`, which may stand for any kind of lesion."""
    return known_name(word) in (GENERAL_NAME, "opacity") or word in words_for("unspecific")


def is_adjective(word: str) -> bool:
    return bool(re.search(rf"(?:{OF_ADJECTIVE})$", word))


def _noun_phrases(text: str) -> Iterable[list[str]]:
    """`Each nodule or mass in the lungs` has two."""
    phrase: list[str] = []
    for word in re.findall(rf"{WORD.pattern}|[,/]", without_accents(text.lower())):
        if word in words_for("prepositions") and phrase:
            break
        if word in ",/" or word in word_list("conjunctions"):
            yield from [phrase] if phrase else []
            phrase = []
        elif content_words(word) and word not in words_for("each"):
            phrase.append(word)
    yield from [phrase] if phrase else []


@cache
def _groups() -> dict[str, list[str]]:
    return {line.split()[0]: line.split() for line in body_words()["names"]["same"]}


@cache
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    stems = (re.sub(rf"(?<=\w{{4}})(?:{ENDINGS})$", "", word) for word in words)
    return re.compile(rf"(\w{{3,}}?)??(?:{'|'.join(stems)})(?:{ENDINGS}|{OF_ADJECTIVE})?")


@lru_cache(maxsize=200_000)
def _fits(pattern: re.Pattern[str], word: str) -> bool:
    """A compound counts if it is a kind of the thing, as `micronodule` is and `pseudonodule` is not."""
    found = pattern.fullmatch(word)
    return bool(found and not (found[1] and (OTHER_THING.fullmatch(found[1]) or found[1] in NO_KIND_OF)))

"""The words for numbers, sides and links, and which of them count in a report's language.

The lists hold the words of all languages together, as reports borrow freely. Each language then leaves out its false
friends: `once` is 11 in Spanish, but not in English.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

# The version of the word lists and features. A saved model records its own, and is always read by that one.
# Version 1 knows no languages and no grouped digits.
# Version 2 does not split Chinese or Japanese, and does not look for the names of classes.
# Version 3 knows no sections or contexts, and reads `245 500` and `10^5` as two numbers each.
TEXT_VERSION = 4


class WordLists(NamedTuple):
    markers: str  # common words that the other languages lack
    false_friends: str
    thousands_mark: str


LANGUAGES = {
    "nl": WordLists(
        "het een van geen niet met zijn wordt bij voor ook naar zonder", "ten once dos null rechte to y", "."
    ),
    "en": WordLists(
        "the and with without there are has not this from were",
        "once doce dos tres null elf een re li links linker en y et bis tot min",
        ",",
    ),
    "de": WordLists("der das und mit kein keine nicht von ist im ohne bei eine", "ten once dos een en to y", "."),
    "es": WordLists("el los las con sin del por una que para", "ten null elf een re li links en to tot bis min", "."),
    "fr": WordLists(
        "le les avec sans une est pas du dans au", "ten once dos tres null een re li en y tot bis min", "."
    ),
    "": WordLists("", "ten once dos null", ""),  # any other language, or too few words to tell
}
MARKERS = {word: name for name, language in LANGUAGES.items() for word in language.markers.split()}
HEAD_START = 2.5  # markers, for the language of the training reports

TO_TWENTY = (
    "nul een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien vijftien zestien "
    "zeventien achttien negentien",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
)
DUTCH_TENS = "twintig dertig veertig vijftig zestig zeventig tachtig negentig honderd"
ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"

# The groups are left, right and both.
FIRST_SIDES = re.compile(
    r"(links\w*|linke\w*|li|left|izq\w*|izd\w*|gauche)"
    r"|(rechts\w*|rechte\w*|re|right|derech[ao]s?|dch\w*|droite?)"
    r"|(beide\w*|bdz|bilat\w*|both|amb[ao]s)"
)
NOT_OF_THE_BODY = "(?!t[ra]|h[aä]nd|geldig|mediz)"  # as in rechtstreeks, linkshandig and Rechtsmedizin
SIDES = re.compile(
    rf"(links{NOT_OF_THE_BODY}\w*|linke[mns]?|linker\w*|li|left|izq\w*|izd\w*|gauche)"
    rf"|(rechts{NOT_OF_THE_BODY}\w*|rechte[mns]?|rechter\w*|re|right|derech[ao]s?|dch\w*|droite?)"
    r"|(beide\w*|bdz|bilat\w*|both|amb[ao]s)"
)
# Where one of these starts at the word for a side, that word is no side.
SIDE_IDIOMS = re.compile(
    r"re-(?!zijd|kant|seit|li\b)\w|(left|right)[ -]handed"
    r"|left (in situ|in place|intact|untreated|alone|behind|against|the hospital)|right (away|now|after|before|angle)"
)


@dataclass(frozen=True)
class Lexicon:
    version: int
    false_friends: frozenset[str]
    thousands_mark: str  # decides the likelier reading of `1.250`
    numbers: dict[str, int]
    articles: frozenset[str]  # these mean 1 only in a count, as in `een van de 12`
    and_links: frozenset[str]  # between numerals, as are the next
    through_links: frozenset[str]
    axis_links: frozenset[str]  # between numbers, as are the next
    range_links: frozenset[str]
    minus_signs: frozenset[str]

    def side(self, word: str) -> int:
        """For a word in lower case: 1 for left, 2 for right, 3 for both, and otherwise 0."""
        return 0 if word in self.false_friends else side_of(word, self.version)


@lru_cache(maxsize=100_000)
def side_of(word: str, version: int = TEXT_VERSION) -> int:
    found = (FIRST_SIDES if version == 1 else SIDES).fullmatch(word)
    return (found.lastindex or 0) if found else 0


@cache
def lexicon_for(language: str, version: int) -> Lexicon:
    _, false_friends, thousands_mark = LANGUAGES[language] if version > 1 else WordLists("", "", "")

    def own(words: str) -> frozenset[str]:
        return frozenset(words.split()).difference(false_friends.split())

    numbers = _number_words()
    return Lexicon(
        version=version,
        false_friends=frozenset(false_friends.split()),
        thousands_mark=thousands_mark,
        numbers={word: numbers[word] for word in own(" ".join(numbers))},
        articles=own("een" if version > 1 else ""),
        and_links=own("+ , & / en and und y et"),
        through_links=own("- \N{EN DASH} t/m tot to bis"),
        axis_links=own("x \N{MULTIPLICATION SIGN} * bij by"),
        range_links=own("- \N{EN DASH} tot to à bis"),
        minus_signs=own("- \N{MINUS SIGN} \N{EN DASH} min minus"),
    )


def find_language(words: Iterable[str], usual: str = "") -> str:
    """The language with the most markers among words in lower case. A few words cannot overrule the `usual` one."""
    votes = Counter(map(MARKERS.get, words))
    return max(LANGUAGES, key=lambda name: votes[name] + (name == usual) * (HEAD_START if usual else 0.5))


def _number_words() -> dict[str, int]:
    values = {word: value for language in TO_TWENTY for value, word in enumerate(language.split())}
    for language in (DUTCH_TENS, ENGLISH_TENS):
        values.update({word: 10 * tens for tens, word in enumerate(language.split(), start=2)})
    for tens in DUTCH_TENS.split()[:-1]:
        for unit in TO_TWENTY[0].split()[1:10]:
            values.update({f"{unit}{link}{tens}": values[tens] + values[unit] for link in ("en", "ën")})
    return {**values, "één": 1, "single": 1}

"""The side and the region that a location names."""

import re
from functools import cache

from dragon_baseline.studies.lunguage.lexicon import listed, singular, split_words, wordings

LEFT, RIGHT, BOTH = "left", "right", "bilateral"
BOTH_SIDES = {"bilateral", "bilaterally", "both", "bibasilar", "bibasal", "biapical"}
LEFT_ONLY = {"lingula", "lingular"}
HEART_CHAMBER = re.compile(r"(?i)(left|right) (atri|ventric)\w+")  # A catheter ends there from either side.


@cache
def side_of(location: str) -> str:
    """`left`, `right`, `bilateral`, or nothing."""
    words = set(split_words(HEART_CHAMBER.sub("", location)))
    is_left, is_right = LEFT in words or bool(words & LEFT_ONLY), RIGHT in words
    return BOTH if (is_left and is_right) or words & BOTH_SIDES else LEFT if is_left else RIGHT if is_right else ""


@cache
def regions_of(location: str) -> frozenset[str]:
    words = {singular(word) for word in split_words(location)}
    return frozenset(name for name, own in wordings()["regions"].items() if words & set(map(singular, listed(own))))

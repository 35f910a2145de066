"""Tell whether two cells say the same, and know the words for yes, no and nothing, which no header consists of."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from dragon_baseline.tables.table import fold

YES_WORDS = {
    *("yes", "y", "true", "t", "1", "+", "x", "positive", "pos", "present", "checked", "detected", "☑", "☒", "✓", "✔"),
    *("ja", "j", "waar", "wahr", "positief", "positiv", "aanwezig", "oui", "vrai", "si", "sí"),
}
NO_WORDS = {
    *("no", "n", "false", "f", "0", "-", "negative", "neg", "absent", "unchecked", "not detected", "not present", "☐"),
    *("nee", "nein", "onwaar", "falsch", "negatief", "negativ", "afwezig", "non", "faux"),
}
NO_NUMBER = {
    *("", "-", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nvt", "n.v.t.", "unknown", "onbekend"),
    *("not stated", "not reported", "not mentioned"),
}


@lru_cache(maxsize=4096)
def class_key(cell: str) -> str:
    """The same for all ways to type one class: `Mild` and `mild.`, `1` and `1.0`, `3+4` and `3 + 4`."""
    key = re.sub("[\uff01-\uff5e]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), fold(cell))
    key = re.sub(r"(?<=\d) ?([-+/]) ?(?=\d)", r"\1", re.sub("[\u2010-\u2015\u2212]", "-", key))
    return re.sub(r"^(-?(?:0|[1-9]\d*))[.,]00?$|^([^.]+)\.$", r"\1\2", key)


def read_yes_no(cell: str) -> bool | None:
    # Forms write the code before the answer, as in `1 - Yes`.
    word = re.sub(r"^\d ?[-=:,.)] ?(?=[a-z])", "", class_key(cell))
    return True if word in YES_WORDS else False if word in NO_WORDS else None


def find_yes_no(keys: Collection[str]) -> dict[str, bool] | None:
    """What each class of a column means, if all are words for yes and no. Access writes yes as -1."""
    meanings = {key: read_yes_no(key) for key in keys}
    if set(keys) == {"-1", "1"}:
        meanings["-1"] = False
    elif "-1" in keys and "1" not in keys:
        meanings["-1"] = True
    return None if None in meanings.values() else {key: bool(meaning) for key, meaning in meanings.items()}

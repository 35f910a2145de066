"""A field whose value is True or False."""

import re
from collections.abc import Collection, Sequence
from typing import Self

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import Field, Kind, Rule, Value
from dragon_baseline.fields.inference import in_order
from dragon_baseline.tables.cells import class_key, find_yes_no, read_yes_no
from dragon_baseline.tables.table import plain, warn_of_rows
from dragon_baseline.tables.writing import Cell
from dragon_baseline.task.target import list_names

YES, NO, UNKNOWN = "yes", "no", "unknown"
# The levels of certainty, and the answer that each amounts to.
LEVELS = {"certainly absent": NO, "unlikely": NO, "possible": UNKNOWN, "likely": YES, "certainly present": YES}
UNKNOWNS = {UNKNOWN, "?", "unclear", "uncertain", "na", "n/a", "unbekannt", "unklar", "onbekend", "onduidelijk"}
NEGATION = re.compile(r"(?:no|not|geen|niet|keine?|nicht) ")


class YesNo(Field):
    """One that was fitted to a column has that column's words for no and yes as its `choices`."""

    type_name = "yes/no"
    kind = Kind.YES_NO
    nothing = False

    @property
    def expected(self) -> str:
        return " or ".join(map(repr, self.choices)) or "yes, no, unknown or a level of certainty"

    def fitted_to(self, column: Column) -> Self:
        """Any two classes can be no and yes. If only yeses are marked, an empty cell is no."""
        spellings = column.spellings
        meanings = {} if self.choices else find_meanings(spellings)
        if len(spellings) == 2 and (not find_yes_no(spellings) or self.choices):
            no_and_yes = in_order(spellings, self.choices) if self.choices else sorted(spellings, key=_leaning)
            meanings = dict(zip(no_and_yes, (False, True), strict=True))
        if len(spellings) > 2 and len(meanings) < len(spellings):
            raise InputError(
                f"yes-no takes two classes, but it has {list_names(list(spellings.values()))}. "
                "--missing names marks that mean no label."
            )
        for sign in "x-":  # x also marks an unknown stage, and - an empty cell
            if sign in meanings and sum(own == meanings[sign] for own in meanings.values()) > 1:
                rows = [row for row, cell in column.cells.items() if class_key(cell) == sign]
                problem = (
                    f"say {sign!r}, which is read as {self.spell(meanings[sign])} unless you pass --missing={sign}"
                )
                warn_of_rows(rows, problem, column.name)
        # Among more than two, a level of certainty is no word for a whole class.
        words = {meanings.get(k): w for k, w in reversed(spellings.items()) if len(spellings) == 2 or not read_level(k)}
        no = words.get(False, "" if column.empty else NO)
        return self.model_copy(update={"choices": [no, words.get(True, YES)]})

    def read(self, column: Column) -> dict[int, Value]:
        own = {class_key(word): bool(rank) for rank, word in enumerate(self.choices)}
        usual = find_meanings(own.keys() - {""})
        # Another hospital may write 1 and 0 where the training table had yes and no.
        is_plain = all(usual.get(key) == meaning for key, meaning in own.items() if key)
        meanings = (find_meanings(column.spellings) if is_plain else {}) | own
        values = {row: meanings[key] for row, cell in column.cells.items() if (key := class_key(cell)) in meanings}
        unknown = [row for row, value in values.items() if value is None]
        warn_of_rows(unknown, "say that it is unknown, and are left out", column.name)
        return dict.fromkeys(column.empty if "" in own and False not in values.values() else (), False) | values

    def is_valid(self, value: Value) -> bool:
        return isinstance(value, bool)

    def spell(self, value: Value) -> Cell:
        return UNKNOWN if value is None else (self.choices or [NO, YES])[value]

    @property
    def rules(self) -> Sequence[Rule]:
        return list(Rule)


def read_level(cell: str) -> str | None:
    return word if (word := plain(cell).replace("definitely", "certainly")) in LEVELS else None


def find_meanings(keys: Collection[str]) -> dict[str, bool | None]:
    """Of those of a column's classes that say yes, no or unknown."""
    unsure = {key: LEVELS.get(read_level(key) or "", UNKNOWN) for key in keys if key in UNKNOWNS or read_level(key)}
    others = set(keys) - unsure.keys() - {NOT_STATED}
    said = find_yes_no(others) or {key: own for key in others if (own := read_yes_no(key)) is not None}
    silent = {NOT_STATED: False} if NOT_STATED in keys else {}
    return {**said, **silent, **{key: read_yes_no(word) for key, word in unsure.items()}}


def _leaning(key: str) -> int:
    """Of two classes, `positive` is yes, and `none` or `no tumour` is no. If neither leans, the rarer one is yes."""
    if key in ("0", "none") or NEGATION.match(key):
        return -1
    return 0 if len(key) == 1 or (is_yes := read_yes_no(key)) is None else 1 if is_yes else -1

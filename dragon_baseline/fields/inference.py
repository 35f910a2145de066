"""Tell from its cells what kind of label a column holds. A column that can be two things gets a message."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import MOST_GRADES, NOT_STATED, is_date_column
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.numerals import is_number
from dragon_baseline.tables.cells import NO_NUMBER, class_key, find_yes_no
from dragon_baseline.tables.table import fold, list_rows
from dragon_baseline.task.target import list_names

DIMENSIONS = re.compile(r"\d[\d.,]*(?: ?[cm]m)?(?: ?(?:[x\xd7*]|by) ?\d[\d.,]*(?: ?[cm]m)?)+")
NO_ITEMS = {"[]", "-", "none", "geen", "keine"}
# Words of rank in English, Dutch and German. Those between two bars rank alike.
SCALES = [
    "none no absent normal geen keine kein|minimal trace minimaal|mild slight licht gering leicht"
    "|moderate matig mäßig|severe marked ernstig schwer",
    "none geen keine|very_low|low laag niedrig|intermediate medium moderate middel mittel|high hoog hoch|very_high",
    "0|i|ii|iii|iv|v|vi",
]


def infer_kind(cells: Mapping[int, str]) -> Kind:
    distinct = set(map(class_key, cells.values()))
    if any(re.match(r"\[\s*[\[{]", cell) for cell in distinct):
        return Kind.ENTITIES
    if find_yes_no(distinct):
        return Kind.YES_NO
    if is_date_column(cells.values()):
        return Kind.DATE
    given = [cell for cell in cells.values() if fold(cell) not in NO_NUMBER]
    sizes = [row for row, cell in cells.items() if DIMENSIONS.fullmatch(fold(cell)) and not is_number(cell)]
    if sizes and len(sizes) + sum(map(is_number, given)) >= 0.8 * len(given):
        raise InputError(
            f"row {sizes[0]} is not one number but a size such as 12x8 (rows {list_rows(sizes)}). Keep one number, "
            "or write `12; 8` and pass --type number, or pass --type classes"
        )
    if given and sum(map(is_number, given)) >= 0.8 * len(given) and (kind := _kind_of_numbers(cells, given)):
        return kind
    if separator := find_separator(cells):
        if all(is_number(item) or fold(item) in NO_NUMBER for c in distinct for item in split_list(c, separator)):
            raise InputError("it holds lists of numbers. Pass --type number for values in order, or list for codes")
        return Kind.LIST
    if len(distinct) > max(30, len(cells) / 2):
        raise InputError("nearly every row has a value of its own. If these are classes, pass --type classes")
    if len(distinct) == 2:
        return Kind.YES_NO
    return Kind.ORDERED if find_order(distinct) else Kind.CLASSES


def _kind_of_numbers(cells: Mapping[int, str], given: Sequence[str]) -> Kind | None:
    distinct = set(map(class_key, given))
    if all(re.fullmatch(r"\d{4}/?\d?", cell) for cell in distinct) and any("/" in cell for cell in distinct):
        return Kind.CLASSES  # morphology codes, of which most lack their behaviour digit
    if not all(re.fullmatch(r"-?\d+", cell) for cell in distinct if is_number(cell)):
        # Grades such as 4a look like numbers with a unit.
        return None if all(re.fullmatch(r"\d[a-dA-D]?", cell) for cell in distinct) else Kind.NUMBER
    if any(re.match(r"0\d", cell) for cell in distinct):
        return Kind.CLASSES  # codes
    if len(distinct) > MOST_GRADES or (len(distinct) > 2 and NOT_STATED in map(fold, cells.values())):
        return Kind.NUMBER
    if len(given) < len(cells) or not all(map(is_number, distinct)) or len(distinct) == 2:
        return None
    values = [int(cell) for cell in distinct]
    if max(values) - min(values) > MOST_GRADES:
        raise InputError("its few whole numbers may be measurements or codes. Pass --type number, or classes")
    return Kind.ORDERED


def find_order(names: Iterable[str]) -> list[str] | None:
    """Folded names from low to high, if they are numbers, one word with a number, or the words of a known scale."""
    names = sorted(names)
    parts = [re.fullmatch(r"(\D*?)(-?\d+(?:[.,]\d+)?)([a-d]?)", name) for name in names]
    numbered = [part for part in parts if part]
    words = {part[1] for part in numbered}
    if len(numbered) == len(names) and len(words) == 1 and (words == {""} or len(names) <= MOST_GRADES):
        sign = -1 if numbered[0][1] and all(part[2].startswith("-") for part in numbered) else 1  # `grade-2`
        return [p[0] for p in sorted(numbered, key=lambda p: (sign * float(p[2].replace(",", ".")), p[3]))]
    for scale in SCALES:
        ranks = {fold(word): rank for rank, alike in enumerate(scale.split("|")) for word in alike.split()}
        own = [ranks.get(re.sub("^(?:grade|graad|grad|stage|stadium) ", "", n).replace(" ", "_"), -1) for n in names]
        if -1 not in own and len(set(own)) == len(own):
            return [name for _, name in sorted(zip(own, names, strict=True))]
    return None


def in_order(spellings: Mapping[str, str], order: Sequence[str]) -> list[str]:
    """A column's classes in the order that the user gave."""
    ranks = list(dict.fromkeys(map(class_key, order)))
    if missing := [spelling for word, spelling in spellings.items() if word not in ranks]:
        raise InputError(f"--order lacks {list_names(missing)}")
    return [word for word in ranks if word in spellings]


def from_json(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)


def find_separator(cells: Mapping[int, str], *, sure: bool = False) -> str | None:
    """The sign between items, if the cells are lists. `[` stands for lists as JSON or Python write them."""
    distinct = {cell.strip().casefold() for cell in cells.values()}
    if all(cell.startswith("[") and cell.endswith("]") for cell in distinct):
        return "["
    for separator in ";|\n,":
        joined = [split_list(cell, separator) for cell in distinct if separator in re.sub(r"^\d+,00?$", "", cell)]
        uses = Counter(item for items in joined for item in set(items))
        if not joined:
            continue
        # `Carcinoma, ductal` is one class, and `effusion, nodule` two items that also stand alone.
        if sure or len(uses.keys() & distinct) >= 0.5 * len(uses):
            return separator
        if any(count > 1 or item in distinct for item, count in uses.items()):
            if separator == ",":
                raise InputError("its commas may part items, or belong to names. Pass --type list, or classes")
            return separator
    return None


def split_list(cell: str, separator: str | None) -> list[str]:
    if fold(cell) in NO_ITEMS:
        return []
    if separator == "[":
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
                return [str(item) for item in parse(cell.strip())]
        return split_list(cell.strip()[1:-1], ",")
    return [item.strip() for item in (cell.split(separator) if separator else [cell]) if item.strip()]

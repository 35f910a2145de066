"""Find the column that names the patient, since a score that splits a patient's reports is too good to be true."""

import re
import unicodedata
from collections.abc import Sequence

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table, fold
from dragon_baseline.task.target import list_names

NO_GROUP = "none"
PERSON = "(?:patient(?:en|e)?|paciente|pat|pt|subject|subj|participant|person|proefpersoon|deelnemer|proband|sujeto?)"
NUMBER = "(?:id|identifier|identifiant|identificador|nr|no|n|num|number|nummer|numero|code|codigo|key|pseudonym)"
# Of a column's name without its accents, case and spacing. A REDCap record is a patient.
PATIENT_COLUMN = re.compile(
    rf"(?:anon|pseudo)?{PERSON}(?:mrn)?{NUMBER}?|{NUMBER}(?:de|du|del)?{PERSON}|medicalrecord{NUMBER}"
    rf"|(?:mrn|mdn|bsn|nhs|ipp|nhc){NUMBER}?|pid|usubjid|recordid"
)
FEWEST_NAMES = 10  # a column `patient` with fewer words than this holds kinds, such as inpatient and outpatient


def choose_group(table: Table, asked: str | None, taken: Sequence[str] = ()) -> str | None:
    """The column whose rows stay on one side. `taken` names the columns of text and labels."""
    if asked:
        return None if fold(asked) == NO_GROUP and not table.has(asked) else asked
    others = {table.find(name) for name in taken if table.has(name)}
    named = [at for at, name in enumerate(table.columns) if at not in others and PATIENT_COLUMN.fullmatch(_key(name))]
    rows = [[class_key(cells[at]) for at in named] for _, cells in table.rows()] if named else []
    columns = {table.columns[at]: own for at, own in zip(named, zip(*rows, strict=True), strict=False) if _has_ids(own)}
    # Only the columns in which a patient comes back make a difference, and they may all make the same one.
    groupings = {_grouping(own): name for name, own in reversed(columns.items())}
    groupings.pop(tuple(range(len(rows))), None)
    if len(groupings) > 1:
        raise InputError(
            f"{table.source}: it is unclear which of {list_names(sorted(groupings.values()))} names the patient. "
            f"Choose with --group, or pass --group {NO_GROUP}."
        )
    if chosen := next(iter([*groupings.values(), *columns]), None):
        logger.info(f"Reports with the same {chosen!r} count as one patient's (--group {NO_GROUP} turns this off)")
    return chosen


def _key(name: str) -> str:
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFD", name.casefold()))


def _has_ids(cells: Sequence[str]) -> bool:
    distinct = set(cells) - {""}
    return len(distinct) >= FEWEST_NAMES or (len(distinct) > 2 and all(re.search(r"\d", own) for own in distinct))


def _grouping(cells: Sequence[str]) -> tuple[int, ...]:
    """For each row, the first row of its patient."""
    first: dict[str, int] = {}
    return tuple(first.setdefault(cell, row) if cell else row for row, cell in enumerate(cells))

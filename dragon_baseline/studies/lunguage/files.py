"""Read a vocabulary, and rows in LUNGUAGE's columns under any of their spellings."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.studies.lunguage.lexicon import Term
from dragon_baseline.studies.lunguage.rows import ATTRIBUTES, CATEGORIES, SYMPTOM, Row, tidy
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.table import Table, plain
from dragon_baseline.tables.writing import unescaped

VOCABULARY_COLUMNS = ("category", "target_term")
KINDS = {plain(kind): kind for kind in (*CATEGORIES, *ATTRIBUTES)}
KINDS |= {"lf": "pf", "pf/cf": "pf", "cof/ncd": "cof", "patient info": SYMPTOM}

SCORED_COLUMNS = ("subject_id", "study_id", "section", "ent", "normed_ent", "dx_status", "dx_certainty", "sequence")
SPELLINGS = {name: [name] for name in (*SCORED_COLUMNS, *ATTRIBUTES)} | {
    "ent": ["ent", "entity"],
    "entity_group": ["entity_group", "gt_entity_group", "LLM_cluster"],
    "temporal_group": ["temporal_group", "gt_temporal_group", "episode"],
}
LOCATION_MARKER = re.compile(r"\b(?:loc|det):\s*")


def read_vocabulary(source: str | None) -> list[tuple[str, Term]]:
    if not source:
        return []
    table = open_table(source, VOCABULARY_COLUMNS)
    category, wording = map(table.find, VOCABULARY_COLUMNS)
    normed = table.find("normed_term") if table.has("normed_term") else wording
    terms = []
    for number, cells in table.rows():
        if (kind := KINDS.get(plain(cells[category]))) is None:
            known = ", ".join((*CATEGORIES, *ATTRIBUTES))
            raise InputError(f"{source}: row {number}: the category {cells[category][:40]!r} is not one of {known}")
        terms.append((cells[wording], Term(kind, tidy(cells[normed]) or tidy(cells[wording]))))
    if not any(term.kind in CATEGORIES for _, term in terms):
        raise InputError(f"{table.source}: no term has one of the categories {', '.join(CATEGORIES)}")
    return terms


@dataclass(frozen=True)
class RowFile:
    source: str
    rows: list[Row]  # with every column of SPELLINGS, as text
    studies: set[str]  # also those without a finding

    def has(self, column: str) -> bool:
        return any(row[column] for row in self.rows)


def section_name(cell: str) -> str:
    return "impr" if plain(cell) == "imp" else plain(cell)


def read_rows(table: Table, sections: Collection[str], *, as_package: bool) -> RowFile:
    """The package lunguage-score knows fewer spellings of the columns, and takes cells as they are."""
    names = [plain(column) for column in table.columns]
    found = {
        column: next((names.index(plain(own)) for own in spellings if plain(own) in names), None)
        for column, spellings in SPELLINGS.items()
    }
    for column in ("study_id", "ent", "dx_status", *["section"] * bool(sections)):
        found[column] = table.find(column) if found[column] is None else found[column]
    if as_package:
        named = {name: table.columns[at] for name, at in found.items() if at is not None}
        unread = {"temporal_group", "gt_temporal_group", *(named[n] for n in ATTRIBUTES if named.get(n, n) != n)}
        if lost := ", ".join(column for column in named.values() if column in unread):
            logger.warning(f"{table.source}: lunguage-score does not read {lost}, so neither does this score.")
        found = {name: found[name] for name, column in named.items() if column not in unread}
        found["temporal_group"] = table.find("episode") if table.has("episode") else None
    rows, studies = [], set()
    for number, cells in table.rows():
        row = {name: "" if (at := found.get(name)) is None else unescaped(cells[at]) for name in SPELLINGS}
        for name in ("subject_id", "study_id", "sequence", "temporal_group"):
            row[name] = re.sub(r"^(\d+)\.0$", r"\1", row[name].strip())  # the published file stores floats
        if not row["study_id"]:
            raise InputError(f"{table.source}: row {number}: column 'study_id' is empty")
        row["section"] = section_name(row["section"])
        if not as_package:
            row |= {name: tidy(row[name]) for name in ("ent", "entity_group", *ATTRIBUTES)}
            row["location"] = LOCATION_MARKER.sub("", row["location"])
        studies.add(row["study_id"])
        rows += [row] if row["ent"].strip() and (not sections or row["section"] in sections) else []
    return RowFile(table.source, rows, studies)

"""Make a new study from a table, and set its test reports aside."""

import random
import sqlite3
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from dragon_baseline.drafts import replacing
from dragon_baseline.errors import InputError
from dragon_baseline.files import make_private, prepare_output
from dragon_baseline.labelled.patients import choose_group
from dragon_baseline.labelled.splits import link_reports
from dragon_baseline.labelling.study import (
    MOST_ROWS,
    STUDY_FILE,
    TABLES,
    TO_VERSION_2,
    About,
    join_text,
    start_digest,
    store_cells,
    text_key,
)
from dragon_baseline.tables.cell_types import is_typed, stored_type
from dragon_baseline.tables.table import Table

# A fifth of a small study is set aside. Of a larger one it is up to half, so that it holds enough of a rare finding.
FEWEST_SHARE, MOST_SHARE, MOST_TEST_REPORTS, ENOUGH_TO_LEARN = 0.2, 0.5, 2_000, 500
MOST_COMPARED_CHARACTERS = 30_000_000


def create_study(
    folder: Path,
    table: Table,
    text: Sequence[str],
    id_column: str | None = None,
    group: str | None = None,
    *,
    seed: int | None = None,
) -> None:
    """The study appears whole or not at all."""
    text_at = [table.find(name) for name in text]
    id_at = table.find(id_column or "id") if id_column or table.has("id") else None
    group = choose_group(table, group, text)
    group_at = table.find(group) if group else None
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder}: it exists and is not a study; name a new folder")
    prepare_output(folder, private=True)
    make_private(folder)
    with replacing(folder / STUDY_FILE, private=True) as draft, closing(sqlite3.connect(draft)) as database:
        database.executescript(TABLES + TO_VERSION_2)
        known: dict[bytes, int] = {}
        patients, types = [], dict[int, str]()
        digest, rows = start_digest(table, text_at), 0
        for rows, (number, cells) in enumerate(table.rows(), start=1):
            if rows > MOST_ROWS:
                raise InputError(f"{table.source}: over the limit of {MOST_ROWS:,} rows for a study")
            whole, stored, report = join_text([cells[at] for at in text_at]), store_cells(cells), None
            digest.update(stored.encode())
            types |= {at: kind for at, cell in enumerate(cells) if (kind := stored_type(cell))}
            if whole.strip() and (report := known.get(key := text_key(whole))) is None:
                report = known[key] = len(known) + 1
                name = f"Row {number}" if id_at is None or not cells[id_at].strip() else join_text([cells[id_at]])
                patients.append("" if group_at is None else cells[group_at])
                database.execute("INSERT INTO reports VALUES (?, ?, ?, ?)", (report, rows, name, whole))
            database.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (rows, number, report, stored))
        if not known:
            raise InputError(f"{table.source}: no row has text in {', '.join(text)}")
        test, others = _set_aside(_link(database, patients), seed)
        database.executemany("INSERT INTO shuffled VALUES (?, ?)", enumerate([*test, *others]))
        about = About(
            id=uuid.uuid4().hex,
            columns=table.columns,
            text_at=text_at,
            id_at=id_at,
            group_at=group_at,
            fingerprint=digest.hexdigest(),
            rows=rows,
            reports=len(known),
            test_reports=len(test),
            types=types if is_typed(table) else None,
        )
        database.execute("INSERT INTO about VALUES (?)", [about.model_dump_json()])
        database.commit()


def _link(database: sqlite3.Connection, patients: Sequence[str]) -> list[int]:
    """In a very large study, a near copy of a test report is hardly ever among the few that get a label."""
    is_small = database.execute("SELECT sum(length(text)) FROM reports").fetchone()[0] <= MOST_COMPARED_CHARACTERS
    texts = [text for (text,) in database.execute("SELECT text FROM reports ORDER BY id")] if is_small else []
    return link_reports(texts or [""] * len(patients), patients).tolist()


def _set_aside(groups: Sequence[int], seed: int | None) -> tuple[list[int], list[int]]:
    """The test reports and the others, each in random order. A patient is wholly on one side."""
    shuffled = random.Random(seed).sample(range(1, len(groups) + 1), len(groups))
    sizes, last = Counter(groups), {group: report for report, group in enumerate(groups, start=1)}
    wanted = max(FEWEST_SHARE * len(groups), min(MOST_SHARE * len(groups), len(groups) - ENOUGH_TO_LEARN))
    room, chosen = min(int(wanted), MOST_TEST_REPORTS), set()
    for report in shuffled:
        # Only one report speaks for a patient, or those with many would be drawn more often.
        if last[group := groups[report - 1]] == report and sizes[group] <= room:
            chosen.add(group)
            room -= sizes[group]
    return [r for r in shuffled if groups[r - 1] in chosen], [r for r in shuffled if groups[r - 1] not in chosen]

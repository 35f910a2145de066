"""The sheet: the table's own columns, and for each field its answer and who gave it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from dragon_baseline.drafts import claim_free_name
from dragon_baseline.labelling.columns import MODEL, PERSON, SOURCE, find_column
from dragon_baseline.labelling.learner import Guess
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.values import spell
from dragon_baseline.tables.writing import EXCEL_CELL, Value, write_rows


def write_sheet(study: Study, stem: Path, guesses: Mapping[int, Mapping[str, Guess]] | None = None) -> Path:
    """Write a workbook, or CSV if a cell is too long for Excel. Without guesses it has only the answered rows."""
    assert study.schema
    fields = study.schema.fields
    taken_over = {find_column(study, name, field) for name, field in fields.items()}
    added = [f"{name}{ending}" for name in fields for ending in ("", SOURCE, "_confidence")]
    added += ["reader", "unsure", "note"]
    own = [
        f"{name}_in_table" if at in taken_over or name in added else name for at, name in enumerate(study.about.columns)
    ]

    def rows() -> Iterator[list[Value]]:
        for (_, cells), report in study.rows():
            answer = study.answers.get(report or 0)
            if guesses is None and answer is None:
                continue
            row: list[Value] = [*cells]
            text, guessed = study.report(report).text if report else "", (guesses or {}).get(report or 0, {})
            for name in fields:
                if answer and name in answer.values:
                    row += [spell(answer.values[name], text), PERSON, None]
                elif name in guessed:
                    row += [spell(guessed[name].value, text), MODEL, round(guessed[name].confidence, 3)]
                else:
                    row += [None] * 3
            yield row + (
                [answer.reader, "yes" if answer.unsure else None, answer.note or None] if answer else [None] * 3
            )

    fits_excel = all(len(cell) <= EXCEL_CELL for row, _ in study.rows() for cell in row.cells)
    path = claim_free_name(stem.with_name(stem.name + (".xlsx" if fits_excel else ".csv")))
    write_rows(path, _distinct([*own, *added]), rows())
    return path


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        while name and name in distinct:
            name += "_"
        distinct.append(name)
    return distinct

"""Write the unlabelled rows of a table that are most worth labelling."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice, starmap
from pathlib import Path

from dragon_baseline.answers.reading import find_model_labelled
from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.fields.columns import LabelOptions, is_missing
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelled.patients import choose_group
from dragon_baseline.labelled.picked import PICKED_AS, RANDOM, RANDOM_EVERY, TARGETED, is_for_random_picks
from dragon_baseline.labelled.texts import digest
from dragon_baseline.labelling.columns import infer_field, read_column
from dragon_baseline.labelling.selection import Pool, fit_and_choose
from dragon_baseline.labelling.study import MOST_ROWS, join_text, text_key
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table, plain
from dragon_baseline.tables.writing import write_rows

POOL_CHARACTERS = 20_000_000  # a larger table is picked from a random part


def pick_rows(
    table: Table,
    result: Path,
    *,
    text: Sequence[str],
    label: Sequence[str],
    count: int,
    schema: Schema | None = None,
    kind: Kind | None = None,
    options: LabelOptions | None = None,
    group: str | None = None,
    seed: int = 0,
) -> int:
    """Returns how many rows it wrote. A row is unlabelled if any label cell is empty in it and in all its copies."""
    options = options or LabelOptions()
    described = {plain(name): field for name, field in schema.fields.items()} if schema else {}
    names = list(dict.fromkeys(label or (schema.fields if schema else [])))
    if not names:
        raise InputError("Name what to label, with --label COL or --schema FILE")
    text_at = [table.find(name) for name in text]
    # A mistyped column must not pass for one without labels, so only a schema may name columns that are not there.
    label_at = {name: table.find(name) for name in names if table.has(name) or plain(name) not in described}
    if set(text_at) & set(label_at.values()):
        raise InputError(f"{table.source}: a column cannot be both text and label")
    group = choose_group(table, group, [*text, *names])
    group_at = table.find(group) if group else None
    rows, texts = _read_rows(table, text_at)
    keys = {row: text_key(whole) for row, whole in texts.items()}

    fields, examples, answered = {}, {}, []
    for name in names:
        at = label_at.get(name)
        by_model = set() if at is None else find_model_labelled(table, name)
        cells = {row: own[at] for row, own in rows.items() if at is not None and (own[at].strip() or options.empty_as)}
        with errors_at(f"{table.source}: column {name!r}"):
            given = {
                row: cell
                for row, cell in cells.items()
                if row not in by_model and not is_missing(cell, options.missing)
            }
            fields[name] = described.get(plain(name)) or infer_field(name, given, kind)
            values = read_column(table, name, fields[name], cells, texts, options) if cells else {}
        distinct = {keys[row]: row for row in values}.values()
        examples[name] = Batch.of([texts[row] for row in distinct]), [values[row] for row in distinct]
        answered.append({keys[row] for row in cells.keys() - by_model})  # whoever typed `?` has read the report

    done = set.intersection(*answered)
    candidates = list({keys[row]: row for row in reversed(rows) if keys[row] not in done}.values())
    if not candidates:
        raise InputError(f"{table.source}: every report has its labels, so there is nothing to pick")
    sample = [row for row in candidates if is_for_random_picks([texts[row]])]
    sample = sorted(sample, key=lambda row: digest([texts[row]]))[:count]
    candidates = [row for row in candidates if not is_for_random_picks([texts[row]])]
    random.Random(seed).shuffle(candidates)
    if (characters := sum(len(texts[row]) for row in candidates)) > POOL_CHARACTERS:
        candidates = candidates[: max(len(candidates) * POOL_CHARACTERS // characters, count)]
        logger.info(f"Picking from a random {len(candidates):,} of the unlabelled reports")
    patients = [] if group_at is None else [class_key(rows[row][group_at]) for row in candidates]
    models, chosen = fit_and_choose(Pool([texts[row] for row in candidates], patients), fields, examples, count)
    for name, model in models.items():
        basis = "the model's doubt" if model.is_taught else "its own words, as there are too few labels to learn from"
        logger.info(f"{name} ({fields[name].type}): {len(examples[name][1]):,} labels; picking by {basis}")
        if len(examples[name][1]) > 2 and all(value is True for value in examples[name][1]):
            logger.warning(
                f"Every label of {name!r} is yes. An empty cell counts as not read, so type no where it is no."
            )
    picked = list(islice(_interleave([candidates[at] for at in chosen], sample), count))
    columns = [
        *table.columns,
        *(name for name in names if name not in label_at),
        *[PICKED_AS] * (not table.has(PICKED_AS)),
    ]
    mark_at = table.find(PICKED_AS) if table.has(PICKED_AS) else len(columns) - 1

    def marked(row: int, mark: str) -> list[str]:
        cells = [*rows[row], *[""] * (len(columns) - len(table.columns))]
        cells[mark_at] = mark
        return cells

    write_rows(result, columns, starmap(marked, picked))
    return len(picked)


def _interleave(targeted: Sequence[int], sample: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Whoever labels only the first rows still has a share of random ones."""
    step = RANDOM_EVERY - 1
    for turn in range(max(len(targeted), len(sample))):
        yield from ((row, TARGETED) for row in targeted[step * turn : step * (turn + 1)])
        yield from ((row, RANDOM) for row in sample[turn : turn + 1])


def _read_rows(table: Table, text_at: Sequence[int]) -> tuple[dict[int, list[str]], dict[int, str]]:
    """The cells and the text of each row that has text."""
    rows: dict[int, list[str]] = {}
    texts = {}
    for number, cells in table.rows():
        if len(rows) == MOST_ROWS:
            raise InputError(f"{table.source}: over the limit of {MOST_ROWS:,} rows to pick from")
        if (whole := join_text([cells[at] for at in text_at])).strip():
            rows[number], texts[number] = cells, whole
    if not rows:
        raise InputError(f"{table.source}: no row has text")
    return rows, texts

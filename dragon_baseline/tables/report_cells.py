"""Make one plain text of each report, where an export gives it in lines, or as RTF or HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.documents.reading import cell_text
from dragon_baseline.tables.documents.signs import Unreadable
from dragon_baseline.tables.table import Row, Table, warn_of_rows


def join_lines(table: Table, name: str, line_number: str | None, *, text: Sequence[str], used: Sequence[str]) -> Table:
    """A row for each value of the column `name`. Its `text` cells are joined, and its other `used` cells must agree."""

    def read() -> Iterator[Row]:
        name_at, order_at = table.find(name), table.find(line_number) if line_number else None
        text_at, used_at = ({table.find(own) for own in names if table.has(own)} for names in (text, used))
        if name_at in text_at:
            raise InputError(f"--join-lines takes the column that names each report, not the text column {name!r}")
        reports: dict[str, list[Row]] = {}
        lines = None
        for row in table.rows():
            # Some exports name the report on its first line only.
            lines = reports.setdefault(key, []) if (key := row.cells[name_at].strip()) else lines
            if lines is None:
                raise InputError(f"{table.source}: row {row.number}: column {name!r} is empty")
            lines.append(row)
        for lines in reports.values():
            number = lines[0].number
            if order_at is not None:
                lines = _in_order(lines, order_at, table)
            cells = []
            for at, column in enumerate(zip(*(line.cells for line in lines), strict=True)):
                filled = [cell for cell in column if cell.strip()]
                if at in used_at - text_at and len(set(map(class_key, filled))) > 1:
                    raise InputError(
                        f"{table.source}: the lines of the report at row {number} differ in column "
                        f"{table.columns[at]!r}. Does {name!r} name one report?"
                    )
                cells.append("\n".join(column).strip("\n") if at in text_at else next(iter(filled), ""))
            yield Row(number, cells)

    return replace(table, read=read)


def _in_order(lines: list[Row], at: int, table: Table) -> list[Row]:
    by_number: dict[int, Row] = {}
    for line in lines:
        number = class_key(line.cells[at])
        if not number.isdecimal() or by_number.setdefault(int(number), line) is not line:
            raise InputError(
                f"{table.source}: row {line.number}: column {table.columns[at]!r} must give each line of a report "
                "a whole number of its own"
            )
    return [by_number[number] for number in sorted(by_number)]


def without_markup(table: Table, text: Sequence[str]) -> Table:
    """The table with plain text for each cell of RTF or HTML in the columns `text`."""
    has_said = False

    def read() -> Iterator[Row]:
        nonlocal has_said
        text_at = {table.find(name) for name in text if table.has(name)}
        changed, broken = 0, []
        for number, cells in table.rows():
            plain = list(cells)
            try:
                for at in text_at:
                    plain[at] = cell_text(cells[at])
            except InputError as error:  # the extra is not installed
                raise InputError(f"Row {number} is RTF or HTML, which --keep-markup leaves as it is. {error}") from None
            except Unreadable:
                broken.append(number)
                plain = ["" if at in text_at else cell for at, cell in enumerate(cells)]
            changed += plain != cells
            yield Row(number, plain)
        if changed and not has_said:
            logger.info(f"{changed:,} reports are RTF, HTML or HL7, and are read as plain text (see --keep-markup)")
        has_said = True
        warn_of_rows(broken, "hold RTF or HTML that is damaged or cut off, and count as without text")

    return replace(table, read=read, with_markup=table) if text else table

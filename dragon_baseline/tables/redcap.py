"""REDCap exports a check box as unchecked even if nobody has opened its form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Row, Table, name_key, warn_of_rows

# Each has a spelling for an export of raw values, and one for an export of labels.
CHECK_BOX = re.compile(r".+___\w+|.*\(choice=.*\)")
STATUS = re.compile(r"\w+_complete|Complete\?")  # the last column of each form
UNCHECKED, INCOMPLETE = ("", "0", "unchecked"), ("", "0", "incomplete")


def without_unopened_forms(table: Table, wanted: Sequence[str], text: Sequence[str]) -> Table:
    """Empty the `wanted` check boxes of each form that is incomplete and has no answer."""
    boxes = {at for at, name in enumerate(table.columns) if CHECK_BOX.fullmatch(name)}
    statuses = [at for at, name in enumerate(table.columns) if STATUS.fullmatch(name)]
    asked, reports = (
        {at for at, name in enumerate(table.columns) if name_key(name) in map(name_key, own)} for own in (wanted, text)
    )
    forms = {}  # the columns of the answers, by the column of the status
    for before, status in zip([-1, *statuses], statuses, strict=False):
        if asked.intersection(own := boxes.intersection(range(before, status))):
            # What stands before the first box is often filled in by an import, as the date of the report is.
            forms[status] = set(range(min(own), status)) - reports

    def read() -> Iterator[Row]:
        unopened: dict[int, list[int]] = {status: [] for status in forms}
        for number, cells in table.rows():
            for status, answers in forms.items():
                is_blank = all(class_key(cells[at]) in UNCHECKED if at in boxes else not cells[at] for at in answers)
                if is_blank and class_key(cells[status]) in INCOMPLETE:
                    cells = ["" if at in answers else cell for at, cell in enumerate(cells)]
                    unopened[status].append(number)
            yield Row(number, cells)
        for status, numbers in unopened.items():
            problem = "are incomplete forms with nothing checked, so they have no label. A complete form counts as no"
            warn_of_rows(numbers, problem, table.columns[status])

    return replace(table, read=read) if forms else table

"""A source whose answers are known, for the tests of what is done with answers."""

from dragon_baseline.answers.answer import Answered, Output, Source
from dragon_baseline.answers.applying import answer_all, choose_table
from dragon_baseline.answers.archive import Archive
from dragon_baseline.answers.table import USUAL_DETAILS
from dragon_baseline.tables.table import Row, Table


class Known(Source):
    """A report's text is the position of its answer."""

    notes, chunk_size = (), 2

    def __init__(self, field, answers, name="x", is_calibrated=False):
        self.outputs, self.answers = [Output(name, field, USUAL_DETAILS, is_calibrated)], answers

    def open(self):
        return ["known"]

    def work(self, units):
        return [int(unit.cells[0]) for unit in units]

    def restore(self, report, record):
        return Answered(report, [self.answers[record]])


def table_of(columns, rows):
    return Table("table", columns, lambda: [Row(at, list(map(str, row))) for at, row in enumerate(rows, start=2)])


def result_of(source, table, options):
    layout = choose_table(source, Archive(table, ["text"], None, options))
    answered = layout.combine(answer_all(source, layout.archive))
    return [dict(zip(layout.columns, row, strict=True)) for one in answered for row in layout.rows(one)]

"""Progress bars on a terminal, and plain lines elsewhere. Names from files are never read as markup or escape codes."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

from dragon_baseline.errors import printable
from dragon_baseline.log import Printer, handled_by, print_messages
from dragon_baseline.scoring.summary import Topic

MOST_PRINTED_ROWS = 40


class TerminalPrinter(Printer):
    def __init__(self, bars: Progress) -> None:
        super().__init__(logging.DEBUG)
        self._bars = bars
        self._bar, self._fraction = bars.add_task("working", total=None), 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            name, fraction = progress
            if fraction < self._fraction:  # another step, with a pace of its own
                self._bars.remove_task(self._bar)
                self._bar = self._bars.add_task(printable(name))
            self._fraction = fraction
            # A bar that reaches its total stops its clock.
            self._bars.update(self._bar, description=printable(name), total=1, completed=min(fraction, 0.999))
        else:
            super().emit(record)

    def show(self, line: str) -> None:
        self._bars.console.print(line, style="yellow" if line.startswith("Warning") else None)


@contextmanager
def show_messages() -> Iterator[None]:
    if not sys.stdout.isatty():
        with print_messages():
            yield
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    bars = Progress(*columns, console=_console(), transient=True, refresh_per_second=2)
    with bars, handled_by(TerminalPrinter(bars)):
        yield


def print_lines(*lines: object) -> None:
    """Commands print with this, because a label, a column's name or a file's name can hold escape codes."""
    print(*(printable(str(line)) for line in lines), sep="\n", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


def print_topics(topics: Iterable[Topic]) -> None:
    for title, paragraphs, header, rows in topics:
        if rows or paragraphs:
            print_lines("", title, *filter(None, paragraphs))
        if rows:
            print_table(header, rows[:MOST_PRINTED_ROWS])
        if len(rows) > MOST_PRINTED_ROWS:
            print_lines(f"And {len(rows) - MOST_PRINTED_ROWS:,} more rows, which --html shows.")


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 240)

"""Progress bars on a terminal, and plain lines elsewhere. Names from files are never read as markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from dragon_baseline.journal import Journal


class TerminalJournal(Journal):
    def __init__(self, bars: Progress) -> None:
        super().__init__()
        self._bars = bars
        self._bar = bars.add_task("working", total=None)

    def note(self, message: str) -> None:
        self._bars.console.print(message, style="yellow" if message.startswith("Warning") else None)

    def progress(self, name: str, fraction: float) -> None:
        # A bar that reaches its total stops its clock.
        self._bars.update(self._bar, description=name, total=1, completed=min(fraction, 0.999))


@contextmanager
def open_journal() -> Iterator[Journal]:
    if not sys.stdout.isatty():
        yield Journal()
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=_console(), transient=True, refresh_per_second=2) as bars:
        yield TerminalJournal(bars)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    _console().print(table)


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 240)

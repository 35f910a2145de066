"""The `dragon` command."""

import sys

import typer

from dragon_baseline.cli import (
    benchmark,
    demo,
    evaluation,
    extraction,
    jobs,
    leaderboard,
    models,
    suites,
    tables,
)
from dragon_baseline.errors import exit_on_error

app = typer.Typer(
    help="Get labels out of clinical reports.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, and so reports
    rich_markup_mode=None,
)
for module in (demo, jobs, suites, benchmark, leaderboard, tables, models, extraction, evaluation):
    app.add_typer(module.commands)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with exit_on_error():
        app(prog_name="dragon")

"""The `dragon` command. Each module lists its own commands, which take arguments, make one call and show the result.

To add a command, put it in a module's `commands` and name it in `SECTIONS`. `options.py` has the shared options.
"""

import sys
from collections import Counter
from importlib import metadata
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer
from typer.core import TyperGroup, TyperOption

from dragon_baseline.cli import (
    benchmark,
    demo,
    doctor,
    evaluation,
    extraction,
    jobs,
    labelling,
    leaderboard,
    models,
    suites,
    tables,
)
from dragon_baseline.errors import InputError, exit_on_error, printable
from dragon_baseline.settings import misspelt_variables

# The order of `dragon --help` and of docs/commands.md.
SECTIONS = {
    "Getting started": ["demo", "doctor"],
    "Learning from your own labels": ["example-table", "fit", "predict", "validate", "label", "pick"],
    "Extracting without labels": ["example", "extract", "evaluate"],
    "Taking part in a challenge": ["synth", "check", "plan", "prompt", "run", "check-predictions", "check-image"],
    "Running a challenge": ["import", "benchmark", "score", "compare"],
}


class Commands(TyperGroup):
    def sections(self) -> dict[str, list[str]]:
        listed = {title: [name for name in names if name in self.commands] for title, names in SECTIONS.items()}
        others = [name for name in self.commands if not any(name in names for names in SECTIONS.values())]
        return {title: names for title, names in (listed | {"Other commands": others}).items() if names}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in self.sections().items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None:
            _check_repeated_options(command, arguments)
        return name, command, arguments


def _check_repeated_options(command: Any, arguments: list[str]) -> None:
    """The parser keeps the last value in silence. Whoever names two columns means both, so that is an error."""
    _, rest, given = command.make_parser(Context(command, resilient_parsing=True)).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            repeated = f"{option.opts[0]} is given {count} times"
            if option.metavar == "COL":
                raise InputError(
                    f"{repeated}, but takes one column. If it takes several, join them in the table first."
                )
            _warn(f"{repeated}, and only the last one counts.")
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        _check_repeated_options(command.commands[rest[0]], rest[1:])


def _warn(message: str) -> None:
    """This goes to stderr, because what some commands print is read by a program."""
    print(f"Warning: {printable(message)}", file=sys.stderr)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        try:
            print(f"dragon-kit {metadata.version('dragon-kit')}")
        except metadata.PackageNotFoundError:
            raise InputError("This copy of the kit is not installed with pip, so it has no version") from None
        raise Exit


app = Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would show local variables, and so reports.
    rich_markup_mode=None,
)
for module in (demo, doctor, jobs, suites, benchmark, leaderboard, tables, models, extraction, evaluation, labelling):
    app.add_typer(module.commands)


@app.callback()
def dragon(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Get labels out of clinical reports. `dragon COMMAND --help` lists a command's options."""
    for message in misspelt_variables():
        _warn(message)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with exit_on_error():
        app(prog_name="dragon")

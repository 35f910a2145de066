"""Write docs/commands.md and docs/settings.md from the code. A test fails while they are out of date."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from typer import Context
from typer.core import TyperArgument, TyperGroup
from typer.main import get_command

from dragon_baseline.cli import app
from dragon_baseline.cli.options import SETTING_OPTIONS
from dragon_baseline.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the code and run that script, not this page. -->"
TRAINING_FLAGS = {f"--{name.replace('_', '-')}" for name in [*SETTING_OPTIONS, "settings", "set"]}
BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
KINDS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "array": "a list",
}

COMMANDS_INTRODUCTION = """\
# Commands

This page lists every command with its options. The command line shows the same:

```bash
dragon --help
dragon run --help
dragon --version
```

A **job** is a folder with DRAGON's four input files, and a **suite** is a folder of jobs with their ground truth.
[formats.md](formats.md) describes both. [running.md](running.md) explains the exit codes and what stays stable.
"""
SETTINGS_INTRODUCTION = """\
# Settings

This page lists everything that you can set. You need none of it to start: the kit chooses what you leave unset.

```bash
dragon synth suite --tasks effusion --cases 100
dragon plan suite/input/Task901_effusion_en-fold0 --set epochs=3 --set lora=true
```

There are four ways to give a setting. Each beats those below it.

| Way | Example |
|---|---|
| The command line | `--set epochs=3`, or the setting's own flag if it has one |
| A variable: `DRAGON_` and the name in capitals | `DRAGON_EPOCHS=3` |
| [One task's table](#settings-for-one-task) in the settings file | `epochs = 3` under `[tasks.NAME]` |
| The rest of that TOML file, which `--settings` or `DRAGON_SETTINGS` names | `epochs = 3` |

On the command line and in a variable, a list has commas between its items. An unknown name is an error, except that an
unknown variable gets a warning. The image reads [`resources/settings.toml`](../resources/settings.toml).

What you set beats the planner. Only the time limit beats what you set.

## Settings for one task

A table `[tasks.NAME]` gives one task its own value of any setting. The task keeps the file's other settings.

```toml
time_limit = 900
model = "FacebookAI/xlm-roberta-large"

[tasks.Task025_anonymisation_ner]
model = "joeranbosma/dragon-roberta-large-mixed-domain"
epochs = 10
```

`NAME` is the whole `task_name` of the job. Put the tables last, as every line below a heading belongs to its table.
`run.json` has the values that were used, under `plan.settings`. `model = []` and `llm = ""` undo a general value.

The tables count wherever a job is read: in `run`, `plan`, `check`, `prompt` and `benchmark`, in the image, and in a
subclass. `doctor` tries their models too. Commands for your own tables, such as `fit`, use only the general settings.
In a suite, `scoring.json` beats the file's `metric` and `epsilon`.

| A table's name is no task's | What happens |
|---|---|
| In the build | It stops, unless the name is one of DRAGON's tasks |
| In `benchmark`, or `plan` of a suite | Exit code 2, unless the task is in the suite or one of DRAGON's |
| In one job | A warning, if the name is much like that job's |
"""
# Each heading stands before this setting.
SETTING_HEADINGS = {
    "format_version": "The job",
    "device": "The hardware",
    "max_encoders": "The encoder",
    "llm": "The language model",
}


def commands_page() -> str:
    group: Any = get_command(app)
    sections = {title: list(_commands(group, names)) for title, names in group.sections().items()}
    overview = (
        [f"[`dragon {name}`](#dragon-{name.replace(' ', '-')})", _as_text(command.get_short_help_str(200))]
        for commands in sections.values()
        for name, command in commands
    )
    parts = [NOTICE, COMMANDS_INTRODUCTION, _table(["Command", "What it does"], overview)]
    for title, commands in sections.items():
        parts += [f"## {title}", *(part for name, command in commands for part in _describe(name, command))]
    training = [own for own in group.commands["run"].params if own.opts[0] in TRAINING_FLAGS]
    parts += ["## Training options", "Any other [setting](settings.md) can be given with `--set`."]
    return _joined([*parts, _parameters(group.commands["run"], training)])


def _commands(group: Any, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    for name in names:
        command = group.commands[name]
        if isinstance(command, TyperGroup):
            yield from ((f"{name} {inner}", own) for inner, own in _commands(command, command.commands))
        else:
            yield name, command


def _describe(name: str, command: Any) -> Iterator[str]:
    trains = {own.opts[0] for own in command.params} >= TRAINING_FLAGS
    shown = [own for own in command.params if not (own.hidden or (trains and own.opts[0] in TRAINING_FLAGS))]
    usage = " ".join(["dragon", name, *(_name(own) for own in shown if isinstance(own, TyperArgument))])
    yield f"### dragon {name}"
    yield f"`{usage}`: {_as_text(command.help)}"
    if shown:
        yield _parameters(command, shown)
    if trains:
        yield "It also takes the [training options](#training-options)."


def _parameters(command: Any, parameters: Iterable[Any]) -> str:
    rows = [[f"`{_spelling(command, own)}`", _meaning(own)] for own in parameters]
    return _table(["Argument or option", "Meaning"], rows)


def _spelling(command: Any, parameter: Any) -> str:
    """Only the choices are taken from Typer's help, whose wording changes from version to version."""
    if isinstance(parameter, TyperArgument):
        return _name(parameter)
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    in_help, _ = parameter.get_help_record(Context(command))
    choices = re.search(r"[\w-]+(\|[\w-]+)+", in_help)
    kind = "N" if re.search("int|float", in_help.removeprefix(flags), re.IGNORECASE) else "TEXT"
    return f"{flags} {choices[0] if choices else parameter.metavar or kind}"


def _meaning(parameter: Any) -> str:
    text, _, default = (parameter.help or "").partition("[default")
    default = default.removesuffix("]")
    if not isinstance(parameter, TyperArgument):
        text += " Required." * parameter.required
        if parameter.default is not None and not parameter.is_flag:
            default = f": {parameter.default}"
    return _as_text(f"{text} Default{default}." if default else text)


def _name(argument: Any) -> str:
    name = (argument.metavar or argument.name).upper().removesuffix("...") + ("..." if argument.nargs < 0 else "")
    return name if argument.required else f"[{name}]"


def settings_page() -> str:
    schema = Settings.model_json_schema()
    sections: list[tuple[str, list[list[str]]]] = []
    for name, field in schema["properties"].items():
        if name in SETTING_HEADINGS:
            sections.append((SETTING_HEADINGS[name], []))
        default = "" if field["default"] in (None, []) else f"`{json.dumps(field['default'])}`"
        sections[-1][1].append([f"`{name}`", _allowed(field, schema), default, " ".join(field["description"].split())])
    tables = (f"## {title}\n\n{_table(['Setting', 'Takes', 'Default', 'Meaning'], rows)}" for title, rows in sections)
    return _joined([NOTICE, SETTINGS_INTRODUCTION, *tables])


def _allowed(field: dict[str, Any], schema: dict[str, Any]) -> str:
    kind = field.get("anyOf", [field])[0]
    if "$ref" in kind:
        kind = schema["$defs"][kind["$ref"].rpartition("/")[2]]
    if "enum" in kind:
        return ", ".join(f"`{value}`" for value in kind["enum"])
    bounds = [f"{words} {kind[key]:,.10g}" for key, words in BOUNDS.items() if key in kind]
    return ", ".join([KINDS[kind["type"]], *bounds])


def _as_text(text: str) -> str:
    """Help is plain text, and Markdown would take `<task>` for a tag."""
    return re.sub(
        r"`[^`]*`|[<*]", lambda match: match[0] if match[0][0] == "`" else f"\\{match[0]}", " ".join(text.split())
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(part.strip() for part in parts) + "\n"


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for file, make in PAGES.items():
        (DOCS / file).write_text(make(), encoding="utf-8")
        print(f"Wrote {DOCS / file}")

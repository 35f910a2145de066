"""A folder with a text file for each report, and perhaps brat's annotations beside them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.files import read_text
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.task.checks import MAX_CHARACTERS

COLUMNS = ["id", "text", "folder", "entities"]  # `folder` is a label where reports are sorted into folders
TEXT_BOUND = re.compile(r"T\w*\t(\S+) (\d+ \d+(?:;\d+ \d+)*)\t(.*)")


def open_folder(folder: Path, encoding: str | None) -> Table:
    found = (file.relative_to(folder).as_posix() for file in folder.rglob("*.[tT][xX][tT]") if file.is_file())
    names = sorted(name for name in found if not re.search(r"(^|/)\.", name))
    if not names:
        raise InputError(f"{folder}: holds no .txt file")

    def read() -> Iterator[Row]:
        for number, name in enumerate(names, start=1):
            file = folder / name
            text = read_text(file, most_bytes=4 * MAX_CHARACTERS, encoding=encoding)
            yield Row(number, [name[:-4], text, name.rpartition("/")[0], _entities(file.with_suffix(".ann"), encoding)])

    return Table(str(folder), COLUMNS, read)


def _entities(file: Path, encoding: str | None) -> str:
    """Each part of a discontinuous entity becomes one of its own. Relations and notes are left out."""
    if not file.is_file():
        return ""
    spans = []
    lines = re.split(r"\r?\n", read_text(file, most_bytes=4 * MAX_CHARACTERS, encoding=encoding))
    for number, line in enumerate(lines, start=1):
        if line.startswith("T"):
            if not (found := TEXT_BOUND.match(line)):
                raise InputError(f"{file}: line {number} is not in brat's form: id, tab, type, start, end, tab, text")
            for start, end in map(str.split, found[2].split(";")):
                quote = {} if ";" in found[2] else {"text": found[3]}
                spans.append({"start": start, "end": end, "label": found[1], **quote})
    return json.dumps(spans)

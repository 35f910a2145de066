"""Write an example set, with copies of the schema and the guideline to start one's own from."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.examples.templates import Tables, case_tables, stroke_tables
from dragon_baseline.files import prepare_output
from dragon_baseline.synthetic.writer import Language, Writer
from dragon_baseline.tables.schema import BUILT_IN, BUILT_IN_FOLDER, LUNGUAGE, built_in_name
from dragon_baseline.tables.writing import write_rows

Maker = Callable[[Writer, int, str], Tables]  # takes the number of reports and the language
MAKERS: dict[str, Maker] = {"stroke-ct": stroke_tables, "case-report": case_tables}


def write_example(
    schema: str, folder: Path, makers: Mapping[str, Maker], *, reports: int, language: str, seed: int
) -> list[Path]:
    if not (name := built_in_name(schema)):
        raise InputError(f"There is no example of {schema!r}; there are {', '.join(BUILT_IN)}")
    guidelines = {path.suffixes[0][1:]: path for path in sorted(BUILT_IN_FOLDER.glob(f"{name}.*.txt"))}
    if language not in guidelines:
        raise InputError(f"--language: the example of {name} is in {' or '.join(guidelines)}")
    tables = makers[name](Writer(f"{name} {seed}", Language.ENGLISH, 1), reports, language)
    copies = {folder / "guideline.txt": guidelines[language]}
    if name != LUNGUAGE:  # Its two stages do not follow from its schema file, so a copy would mislead.
        copies[folder / "schema.toml"] = BUILT_IN_FOLDER / f"{name}.toml"
    paths = [*(folder / f"{table}.csv" for table in tables), *copies]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]}: it is there already, and is never overwritten; choose another folder")
    prepare_output(folder)
    for path, rows in zip(paths, tables.values(), strict=False):
        cells = ([json.dumps(row[c]) if isinstance(row[c], list) else row[c] for c in rows[0]] for row in rows)
        write_rows(path, list(rows[0]), cells)
    for path, source in copies.items():
        path.write_bytes(source.read_bytes())
    return paths

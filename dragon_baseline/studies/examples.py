"""Write an example set, with copies of the schema and the guideline to start one's own from."""

from collections.abc import Callable
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.guideline import built_in_guidelines
from dragon_baseline.fields.schema import BUILT_IN, LUNGUAGE, built_in_name, study_folder
from dragon_baseline.files import prepare_output
from dragon_baseline.studies.case_report.example import case_tables
from dragon_baseline.studies.lunguage.example import make_tables
from dragon_baseline.studies.stroke_ct.example import stroke_tables
from dragon_baseline.studies.templates import Tables
from dragon_baseline.synthetic.writer import Language, Writer
from dragon_baseline.tables.writing import write_rows

Maker = Callable[[Writer, int, str], Tables]  # takes the number of reports and the language
MAKERS: dict[str, Maker] = {"stroke-ct": stroke_tables, "case-report": case_tables, LUNGUAGE: make_tables}


def write_example(schema: str, folder: Path, *, reports: int, language: str, seed: int) -> list[Path]:
    if not (name := built_in_name(schema)):
        raise InputError(f"There is no example of {schema!r}; there are {', '.join(BUILT_IN)}")
    guidelines = built_in_guidelines(name)
    if language not in guidelines:
        raise InputError(f"--language: the example of {name} is in {' or '.join(guidelines)}")
    tables = MAKERS[name](Writer(f"{name} {seed}", Language.ENGLISH, 1), reports, language)
    copies = {folder / "guideline.txt": guidelines[language]}
    if name != LUNGUAGE:  # Its two stages do not follow from its schema file, so a copy would mislead.
        copies[folder / "schema.toml"] = study_folder(name) / "schema.toml"
    paths = [*(folder / f"{table}.csv" for table in tables), *copies]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]}: it is there already, and is never overwritten; choose another folder")
    prepare_output(folder)
    for path, rows in zip(paths, tables.values(), strict=False):
        write_rows(path, list(rows[0]), ([row[name] for name in rows[0]] for row in rows))
    for path, source in copies.items():
        path.write_bytes(source.read_bytes())
    return paths

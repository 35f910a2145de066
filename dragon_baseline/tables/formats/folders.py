"""A folder with a text file or a document for each report, and perhaps brat's annotations beside them."""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from dragon_baseline.errors import InputError
from dragon_baseline.files import read_text
from dragon_baseline.log import log_progress, logger
from dragon_baseline.tables.documents.pdf import OCR
from dragon_baseline.tables.documents.reading import SUFFIXES, document_text
from dragon_baseline.tables.documents.signs import Unreadable
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.task.checks import MAX_CHARACTERS

COLUMNS = ["id", "text", "folder", "entities"]  # `folder` is a label where reports are sorted into folders
TEXT_BOUND = re.compile(r"T\w*\t(\S+) (\d+ \d+(?:;\d+ \d+)*)\t(.*)")
# Hidden files, the lock files of Word, and what macOS adds to an archive.
NO_REPORT = re.compile(r"(^|/)(\.|~\$|__MACOSX/)")
OTHER_FORMATS = {
    **dict.fromkeys((".tif", ".tiff", ".jpg", ".jpeg", ".png", ".bmp"), f"pictures, without text ({OCR})"),
    **dict.fromkeys((".odt", ".pages", ".wpd", ".mht", ".msg", ".dcm", ".zip"), "in a format that is not read"),
}
MOST_NAMED = 100  # skipped files, for each cause


def open_folder(folder: Path, encoding: str | None) -> Table:
    found = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    names = [PurePosixPath(name) for name in sorted(found) if not NO_REPORT.search(name)]
    typed = {name.with_suffix("") for name in names if name.suffix.lower() == ".txt"}
    skipped: dict[str, list[str]] = defaultdict(list)
    reports = []
    for name in names:
        suffix = name.suffix.lower()
        if suffix in OTHER_FORMATS:
            skipped[OTHER_FORMATS[suffix]].append(str(name))
        elif suffix in SUFFIXES and name.with_suffix("") in typed:
            skipped["beside a .txt file of the same name, which is read"].append(str(name))
        elif suffix in (".txt", *SUFFIXES):
            reports.append(name)
    if not reports:
        raise InputError(f"{folder}: holds no .txt, .pdf, .docx, .rtf or .html file")
    stems = Counter(name.with_suffix("") for name in reports)
    # A table is read several times, and documents are slow to read. None stands for one that was skipped.
    documents: dict[PurePosixPath, bytes | None] = {}

    def text_of(name: PurePosixPath) -> str | None:
        if name.suffix.lower() == ".txt":
            return read_text(folder / name, most_bytes=4 * MAX_CHARACTERS, encoding=encoding)
        if name not in documents:
            log_progress("Reading documents", len(documents) / len(reports))
            try:
                documents[name] = zlib.compress(document_text(folder / name, encoding).encode(errors="replace"), 1)
            except Unreadable as cause:
                documents[name] = None
                skipped[str(cause)].append(str(name))
        return None if (packed := documents[name]) is None else zlib.decompress(packed).decode()

    def read() -> Iterator[Row]:
        for number, name in enumerate(reports, start=1):
            if (text := text_of(name)) is not None:
                stem, parent = name.with_suffix(""), str(name).rpartition("/")[0]
                entities = _entities((folder / name).with_suffix(".ann"), text, encoding)
                yield Row(number, [str(stem if stems[stem] == 1 else name), text, parent, entities])
        causes = [f"{len(own):,} {cause}: {_listed(own)}" for cause, own in skipped.items()]
        if not typed and not any(documents.values()):
            raise InputError(f"{folder}: none of its files can be read. {'; '.join(causes)}")
        for cause in causes:
            logger.warning(f"Files are skipped in {folder}. {cause}")

    return Table(str(folder), COLUMNS, read)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:MOST_NAMED])) + " and more" * (len(names) > MOST_NAMED)


def _entities(file: Path, text: str, encoding: str | None) -> str:
    """Relations and notes are left out. Parts of an entity with words between them each become an entity."""
    if not file.is_file():
        return ""
    spans = []
    lines = re.split(r"\r?\n", read_text(file, most_bytes=4 * MAX_CHARACTERS, encoding=encoding))
    for number, line in enumerate(lines, start=1):
        if line.startswith("T"):
            if not (found := TEXT_BOUND.match(line)):
                raise InputError(f"{file}: line {number} is not in brat's form: id, tab, type, start, end, tab, text")
            parts = _joined(sorted([*map(int, part.split())] for part in found[2].split(";")), text, found[3])
            quote = {"text": found[3]} if len(parts) == 1 else {}
            spans += [{"start": start, "end": end, "label": found[1], **quote} for start, end in parts]
    return json.dumps(spans)


def _joined(parts: list[list[int]], text: str, quote: str) -> list[list[int]]:
    """brat writes an entity that runs over a line end in parts, with only white space between them."""
    if len(parts) > 1 and " ".join(text[start:end] for start, end in parts) != quote:
        text = text.replace("\r\n", "\n")  # the offsets may count a line end as one
    joined = parts[:1]
    for start, end in parts[1:]:
        if text[joined[-1][1] : start].strip():
            joined.append([start, end])
        else:
            joined[-1] = [joined[-1][0], end]
    return joined

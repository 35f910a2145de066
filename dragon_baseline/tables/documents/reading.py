"""Tell which kind of document a file or a cell holds, and get its text."""

import html
import re
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.files import read_text
from dragon_baseline.tables.documents.markup import Unreadable, html_text, is_html, is_rtf, rtf_text, word_text
from dragon_baseline.tables.documents.pdf import pdf_text
from dragon_baseline.task.checks import MAX_CHARACTERS

SUFFIXES = (".pdf", ".docx", ".doc", ".rtf", ".html", ".htm", ".xhtml")
MAX_DOCUMENT_BYTES = 256 * 2**20
OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"  # holds a Word 97 file, or a newer one with a password


def document_text(path: Path, encoding: str | None) -> str:
    """Go by the content, since hospital systems also give RTF and HTML the name of a Word file."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise Unreadable("larger than the limit of 256 MiB")
        with path.open("rb") as file:
            start = file.read(2048)
    except OSError as error:
        raise Unreadable(str(error.strerror)) from None
    suffix = path.suffix.lower()
    if start.startswith(OFFICE_CONTAINER):
        raise Unreadable("in the old Word format; save as .docx" if suffix == ".doc" else "locked with a password")
    if start.startswith(b"PK\3\4"):
        text = word_text(path)
    elif b"%PDF-" in start[:1024]:
        text = pdf_text(path)
    else:
        content = _decode(path, start, encoding)
        if not (is_rtf(content) or is_html(content) or "htm" in suffix):
            raise Unreadable("damaged, or not what the name says")
        text = rtf_text(content) if is_rtf(content) else html_text(content)
    if not any(map(str.isalnum, text)):
        raise Unreadable("without text, as a scan is before OCR")
    if len(text) >= MAX_CHARACTERS:
        raise Unreadable(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    return _tidy(text)


def cell_text(cell: str) -> str:
    """A cell of RTF or HTML as plain text, and any other cell as it is."""
    if is_rtf(cell):
        return _tidy(rtf_text(cell))
    if not is_html(cell):
        return cell
    # Typed text with a stray <br> has line breaks of its own, which HTML would take for spaces.
    typed = re.sub(r"<br\s*/?>(?:\r?\n)?", "\n", cell, flags=re.IGNORECASE)
    return _tidy(html_text(cell) if is_html(typed) or "</" in typed else html.unescape(typed))


def _decode(path: Path, start: bytes, encoding: str | None) -> str:
    # Pages often declare Latin-1 or UTF-8 whichever they are in. `read_text` tells those apart by itself.
    declared = re.search(rb"""<(?:meta|\?xml)[^>]*(?:charset|encoding)=["']?([\w-]+)""", start, re.IGNORECASE)
    if declared and not re.fullmatch(rb"utf.*|iso-8859-1|.*1252|.*ascii|latin-?1|unicode", declared[1].lower()):
        encoding = encoding or declared[1].decode()
    try:
        return read_text(path, most_bytes=MAX_DOCUMENT_BYTES, encoding=encoding)
    except InputError:
        raise Unreadable("damaged, or in an encoding that --encoding must name") from None


def _tidy(text: str) -> str:
    lines = (line.rstrip() for line in text.replace("\xa0", " ").replace("\xad", "").replace("\0", "").splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

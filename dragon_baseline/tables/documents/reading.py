"""Tell which kind of document a file or a cell holds, and get its text."""

import email.policy
import html
import io
import re
from functools import partial
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.files import decode
from dragon_baseline.tables.documents.markup import hl7_text, html_text, is_hl7, is_html
from dragon_baseline.tables.documents.pdf import OCR, pdf_text
from dragon_baseline.tables.documents.rtf import is_rtf, rtf_text
from dragon_baseline.tables.documents.signs import Unreadable
from dragon_baseline.tables.documents.word import word_text
from dragon_baseline.task.checks import MAX_CHARACTERS

SUFFIXES = (".pdf", ".docx", ".doc", ".rtf", ".html", ".htm", ".xhtml")
MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_NESTING = 2  # of Word files within Word files
ZIP = b"PK\3\4"
OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"  # holds a Word 97 file, or a newer one with a password


def document_text(path: Path, encoding: str | None) -> str:
    """Go by the content, since hospital systems also give RTF and HTML the name of a Word file."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise Unreadable("larger than the limit of 256 MiB")
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(str(error.strerror)) from None
    suffix = path.suffix.lower()
    if content.startswith(OFFICE_CONTAINER):
        raise Unreadable("in the old Word format; save as .docx" if suffix == ".doc" else "locked with a password")
    if content.startswith(ZIP):
        text = word_text(io.BytesIO(content), partial(_embedded_text, depth=1))
    elif b"%PDF-" in content[:1024]:
        text = pdf_text(path)
    else:
        markup = _decode(content, encoding)
        if not (is_rtf(markup) or is_html(markup) or "htm" in suffix):
            raise Unreadable("damaged, or not what the name says")
        text = rtf_text(markup) if is_rtf(markup) else html_text(markup)
    if not any(map(str.isalnum, text)):
        raise Unreadable(f"without text, as a scan is ({OCR})")
    if len(text) >= MAX_CHARACTERS:
        raise Unreadable(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    return _tidy(text)


def cell_text(cell: str) -> str:
    """A cell of RTF, HTML or HL7 as plain text, and any other cell as it is."""
    # HL7 escapes each backslash of the RTF that it carries.
    if is_hl7(cell) and not is_rtf(cell):
        cell = _tidy(hl7_text(cell))
    if is_rtf(cell):
        return _tidy(rtf_text(cell))
    if not is_html(cell):
        return cell
    # Typed text with a stray <br> has line breaks of its own, which HTML would take for spaces.
    typed = re.sub(r"<br\s*/?>(?:\r?\n)?", "\n", cell, flags=re.IGNORECASE)
    return _tidy(html_text(cell) if is_html(typed) or "</" in typed else html.unescape(typed))


def _embedded_text(content: bytes, depth: int) -> str:
    """A part of a Word file's body that Word would only convert on opening it."""
    if content.startswith(ZIP):
        if depth > MAX_NESTING:
            raise Unreadable(f"over the limit of {MAX_NESTING} Word files within each other")
        return word_text(io.BytesIO(content), partial(_embedded_text, depth=depth + 1))
    if re.search(rb"(?im)^mime-version:", content[:1024]):  # a page that was saved with its pictures
        page = email.message_from_bytes(content, policy=email.policy.default).get_body(("html", "plain"))
        if page is None or not isinstance(payload := page.get_payload(decode=True), bytes):
            raise Unreadable("damaged")
        return cell_text(_decode(payload, page.get_content_charset()))
    text = _decode(content, None)
    if text.lstrip().startswith("<?xml") and not is_html(text):
        raise Unreadable("with a part that only Word can read; open it in Word and save it again")
    return cell_text(text)


def _decode(content: bytes, encoding: str | None) -> str:
    # Pages often declare Latin-1 or UTF-8 whichever they are in. `decode` tells those apart by itself.
    declared = re.search(rb"""(?i)<(?:meta|\?xml)[^>]*(?:charset|encoding)=["']?([\w-]+)""", content[:2048])
    if declared and not re.fullmatch(rb"utf.*|iso-8859-1|.*1252|.*ascii|latin-?1|unicode", declared[1].lower()):
        encoding = encoding or declared[1].decode()
    try:
        return decode(content, encoding)
    except InputError:
        raise Unreadable("damaged, or in an encoding that --encoding must name") from None


def _tidy(text: str) -> str:
    lines = (line.rstrip() for line in text.replace("\xa0", " ").replace("\xad", "").replace("\0", "").splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

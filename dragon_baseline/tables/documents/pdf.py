"""The text of a PDF file, in the order in which its program wrote it."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from dragon_baseline.errors import needs_extra
from dragon_baseline.log import logger
from dragon_baseline.tables.documents.markup import Unreadable

MAX_PAGES = 2_000
FLATTENED = 1  # PDFium's FLATTEN_SUCCESS
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese
STAMP_WORDS = 25  # a scanned page may still have this much text: a fax header, a stamp, its number
FULL_LINE = 50  # characters; a shorter line did not end for lack of room


def pdf_text(path: Path) -> str:
    with needs_extra("documents"):
        import pypdfium2 as pdfium
    try:
        with pdfium.PdfDocument(path) as document:
            document.init_forms()
            if len(document) > MAX_PAGES:
                raise Unreadable(f"longer than the limit of {MAX_PAGES:,} pages")
            pages = [_page_text(document, index) for index in range(len(document))]
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable("locked with a password" if is_locked else "damaged") from None
    text = "\n".join(filter(None, pages))
    signs = "".join(text.split())
    if sum(unicodedata.category(sign)[0] == "C" or sign == "\ufffd" for sign in signs) > 0.2 * len(signs):
        raise Unreadable("in a font that does not say which letters it draws, so it needs OCR")
    if text and None in pages:
        scanned = ", ".join(str(number) for number, page in enumerate(pages, start=1) if page is None)
        logger.warning(f"{path}: only its other pages are read, as these are scans without text: {scanned}.")
    return text


def _page_text(document: Any, index: int) -> str | None:
    """None for a scan."""
    # What was filled into a form is no part of the page until it is flattened.
    is_form = document.formenv and document[index].flatten() == FLATTENED
    page = document[index]
    text = _from_top(page.get_textpage()) if is_form else _as_written(page.get_textpage())
    # The library writes a hyphen at the end of a line, with its line break, as one sign.
    text = re.sub("[\x02\ufffe]", "-\n", text).replace("\r\n", "\n")
    is_scan = len(text.split()) <= STAMP_WORDS and _picture_share(page) > 0.5
    page.close()
    return None if is_scan else _mend_words(text)


def _as_written(letters: Any) -> str:
    """The library takes the small gap between a Chinese or Japanese sign and a Latin one for a space."""
    from pypdfium2.raw import FPDFText_GetUnicode, FPDFText_IsGenerated

    text = letters.get_text_bounded()
    if not UNSPACED.search(text):
        return text
    text = "".join(chr(FPDFText_GetUnicode(letters, at)) for at in range(letters.count_chars()))
    gaps = re.compile(f"(?<={UNSPACED.pattern}) | (?={UNSPACED.pattern})")
    return gaps.sub(lambda gap: "" if FPDFText_IsGenerated(letters, gap.start()) else " ", text)


def _from_top(letters: Any) -> str:
    """A form's answers are written after all its questions, so only their places put each beside its own."""
    lines: list[list[tuple[float, ...]]] = []
    for box in sorted(map(letters.get_rect, range(letters.count_rects())), key=lambda box: -box[3]):
        _, bottom, _, top = box
        if not lines or (bottom + top) / 2 < lines[-1][0][1]:
            lines.append([])
        lines[-1].append(box)
    return "\n".join(" ".join(letters.get_text_bounded(*box).strip() for box in sorted(line)) for line in lines)


def _picture_share(page: Any) -> float:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    # A picture within a group has its own coordinates, so the group's are taken.
    pictures = [picture.container or picture for picture in page.get_objects([FPDF_PAGEOBJ_IMAGE], max_depth=2)]
    areas = [(right - left) * (top - bottom) for left, bottom, right, top in {own.get_bounds() for own in pictures}]
    return sum(areas) / max(page.get_width() * page.get_height(), 1)


def _mend_words(text: str) -> str:
    """Join a word such as `T2-weighted` or `3/12` that a full line broke in two."""
    lines = text.split("\n")
    longest = max(map(len, lines))
    for at, following in enumerate(lines[1:]):
        wanted_room = len(lines[at]) + len(following.partition(" ")[0])
        is_word = re.fullmatch(r"\S[-/]\w", lines[at][-2:] + following[:1])
        is_broken = is_word and wanted_room >= max(FULL_LINE, 0.75 * longest)
        lines[at] += "" if is_broken else "\n"
    return "".join(lines)

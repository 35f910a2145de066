"""The text of a PDF file, in the order in which its program wrote it."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from dragon_baseline.errors import needs_extra
from dragon_baseline.log import logger
from dragon_baseline.tables.documents.pdf_page import Page
from dragon_baseline.tables.documents.signs import Unreadable

MAX_PAGES = 2_000
OCR = "OCRmyPDF can add it"
FLATTENED = 1  # PDFium's FLATTEN_SUCCESS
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
        raise Unreadable(f"in a font that does not say which letters it draws, so without text ({OCR})")
    if text and None in pages:
        scanned = ", ".join(str(number) for number, page in enumerate(pages, start=1) if page is None)
        logger.warning(f"{path}: these pages are skipped, as they are scans without text ({OCR}): {scanned}.")
    return text


def _page_text(document: Any, index: int) -> str | None:
    """None for a scan."""
    # What was filled into a form is no part of the page until it is flattened.
    is_form = document.formenv and document[index].flatten() == FLATTENED
    page = document[index]
    text = Page(page).text(is_form=bool(is_form))
    # The library writes a hyphen at the end of a line, with its line break, as one sign.
    text = re.sub("[\x02\ufffe]", "-\n", text).replace("\r\n", "\n")
    is_scan = len(text.split()) <= STAMP_WORDS and _picture_share(page) > 0.5
    page.close()
    return None if is_scan else _mend_words(text)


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

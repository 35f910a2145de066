"""The text of HTML, Word and RTF. The cells of a table's row are parted by tabs."""

import re
import zipfile
from pathlib import Path
from typing import Any

from dragon_baseline.errors import needs_extra

MAX_UNPACKED_BYTES = 1024**3
# Reports hold `<5 mm` and `<NAME>` too, so a cell is HTML only if it has tags that give a text its shape.
HTML = re.compile(
    r"<(?:!doctype html|html[\s>]|br\s*/?>|/(?:p|div|span|font|td|li|h\d|pre|body)>)|^\s*<p>", re.IGNORECASE
)
RAISED = "\ue000"  # marks where raised text begins, so that 10⁹ does not become 109
RTF_WORDS = {
    "cell": r"\tab ",
    "nestcell": r"\tab ",
    "deleted": r"\*\deleted ",  # the library skips a group with \*
    "super": rf"\super {RAISED}",
}


class Unreadable(Exception):
    """A document that gives no report. The message says what it is, such as `damaged`."""


def is_rtf(text: str) -> bool:
    return re.match(r"\s*\{\\rtf", text) is not None


def is_html(text: str) -> bool:
    return "<" in text and HTML.search(text) is not None


def rtf_text(rtf: str) -> str:
    with needs_extra("documents"):
        from striprtf.striprtf import remove_pict_groups, rtf_to_text
    braces = re.sub(r"\\.|[^\\{}]+", "", remove_pict_groups(rtf), flags=re.DOTALL)
    if braces.count("{") > braces.count("}"):
        raise Unreadable("cut off before the end")
    rtf = re.sub(rf"\\\\|\\({'|'.join(RTF_WORDS)})\b ?", lambda word: RTF_WORDS.get(word[1], word[0]), rtf)
    try:
        text = rtf_to_text(rtf)
    except (ValueError, LookupError, TypeError):
        raise Unreadable("damaged") from None
    # RTF writes an emoji as two halves.
    return _with_powers(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def word_text(path: Path) -> str:
    """As with all tracked changes accepted. Page headers and footers are left out."""
    with needs_extra("documents"):
        import mammoth
    try:
        with zipfile.ZipFile(path) as archive:
            is_huge = sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES
        if not is_huge:
            with path.open("rb") as file:
                html = mammoth.convert_to_html(file, convert_image=lambda _: [], ignore_empty_paragraphs=False).value
    except Exception:  # the library has no error of its own, and passes on those of zip files, XML and missing parts
        raise Unreadable("damaged") from None
    if is_huge:
        raise Unreadable("larger than the limit of 1 GiB when unpacked")
    html = re.sub(r'<input type="checkbox"( checked="checked")? />', lambda box: "☒" if box[1] else "☐", html)
    return html_text(f"<html>{html}</html>")


def html_text(html: str) -> str:
    """As a browser shows it. Nothing is fetched or run."""
    with needs_extra("documents"):
        import lxml.html
        from inscriptis.css_profiles import CSS_PROFILES
        from inscriptis.html_engine import Inscriptis
        from inscriptis.html_properties import Display
        from inscriptis.model.config import ParserConfig
        from inscriptis.model.html_element import HtmlElement
    if not re.search(r"<html|<body", html, re.IGNORECASE):
        # In a fragment, a placeholder such as <NAME> is part of the report.
        html = re.sub(r"<(?=/?([a-zA-Z]\w*)(:?))", lambda tag: _opening(tag, lxml.html.defs.tags), html)
    # A paragraph is a line, as it is in the other formats.
    lines = {tag: HtmlElement(display=Display.block) for tag in ("p", "section", "dt", "dd", "caption", "hr", "table")}
    config = ParserConfig(css=CSS_PROFILES["strict"] | lines)

    def text_of(element: Any) -> str:
        element.tag, element.tail = "div", None
        return Inscriptis(element, config).get_text().strip()

    try:
        parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
        root = lxml.html.document_fromstring(f"{html}<p>".encode(errors="replace"), parser)
        for raised in root.iter("sup"):
            raised.text = RAISED + (raised.text or "")
        for box in root.xpath("//input[@type='checkbox' or @type='radio']"):
            box.tail = ("☒" if "checked" in box.attrib else "☐") + (box.tail or "")
        # The library sets cells side by side, which mixes the lines of one cell with those of the next.
        for row in reversed(list(root.iter("tr"))):
            text = "\t".join(text_of(cell) for cell in list(row.iterchildren("td", "th")))
            del row[:]
            row.tag, row.text = "pre", re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text)
        for table in list(root.iter("table")):
            table.tag = "div"
        return _with_powers(text_of(root))
    except (lxml.etree.LxmlError, RecursionError, ValueError):
        raise Unreadable("damaged") from None


def _opening(tag: re.Match[str], known: frozenset[str]) -> str:
    return "<" if tag[1].lower() in known or tag[2] else "&lt;"


def _with_powers(text: str) -> str:
    return re.sub(rf"(?<=\d){RAISED}(?=-?\d)", "^", text).replace(RAISED, "")

"""The text of HTML, and of a cell from an HL7 message. The cells of a table's row are parted by tabs."""

import re
from typing import Any

from dragon_baseline.errors import needs_extra
from dragon_baseline.tables.documents.signs import RAISED, Unreadable, numeral, symbols, with_powers
from dragon_baseline.tables.documents.styles import Style, find_styles, is_unseen

MAX_TAGS = 500_000
# Reports hold `<5 mm` and `<NAME>` too, so a cell is HTML only if it has tags that give a text its shape.
HTML = re.compile(
    r"<(?:!doctype html|html[\s>]|br\s*/?>|/(?:p|div|span|font|td|li|h\d|pre|body|del|strike|sup)>)|^\s*<p>",
    re.IGNORECASE,
)
LIST_STYLES = {"decimal": "1", "lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
LIST_STYLES |= {"lower-roman": "i", "upper-roman": "I"}
HL7_ESCAPE = re.compile(r"\\([FSTREHN]|X(?:[0-9A-Fa-f]{2})+|\.(?:br|sp|ce|fi|nf|in|ti|sk) ?[-+]?\d*)\\")
HL7_SIGNS = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\", ".br": "\n", ".sp": "\n", ".ce": "\n", ".sk": " "}
WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\\w")


def is_hl7(text: str) -> bool:
    return "\\" in text and bool(HL7_ESCAPE.search(text)) and ("\\.br\\" in text or not WINDOWS_PATH.search(text))


def hl7_text(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if escape[1][0] != "X":
            return HL7_SIGNS.get(escape[1][:3], "")
        try:
            return bytes.fromhex(escape[1][1:]).decode()
        except UnicodeError:
            return bytes.fromhex(escape[1][1:]).decode("cp1252", "replace")

    return HL7_ESCAPE.sub(meaning, text)


def is_html(text: str) -> bool:
    return "<" in text and HTML.search(text) is not None


def html_text(html: str) -> str:
    """As a browser shows it, without what is struck out. Nothing is fetched or run."""
    with needs_extra("documents"):
        import lxml.html
        from inscriptis.css_profiles import CSS_PROFILES
        from inscriptis.html_engine import Inscriptis
        from inscriptis.html_properties import Display
        from inscriptis.model.config import ParserConfig
        from inscriptis.model.html_element import HtmlElement
    if html.count("<") > MAX_TAGS:
        raise Unreadable(f"over the limit of {MAX_TAGS:,} tags")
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
        _spell_out(root, find_styles(root))
        # The library sets cells side by side, which mixes the lines of one cell with those of the next.
        for row in reversed(list(root.iter("tr"))):
            text = "\t".join(text_of(cell) for cell in list(row.iterchildren("td", "th")))
            del row[:]
            row.tag, row.text = "pre", re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text)
        for table in list(root.iter("table")):
            table.tag = "div"
        return with_powers(text_of(root))
    except (lxml.etree.LxmlError, RecursionError, ValueError):
        raise Unreadable("damaged") from None


def _opening(tag: re.Match[str], known: frozenset[str]) -> str:
    return "<" if tag[1].lower() in known or tag[2] else "&lt;"


def _spell_out(root: Any, styles: dict[Any, Style]) -> None:
    """Put into the text what only a browser would draw, and take out what it would not."""
    for element in root.xpath("//body//*"):
        if is_unseen(element, styles.get(element, {})):
            element.drop_tree()
    fonts: dict[Any, dict[int, int]] = {}
    for element in root.xpath("//*"):
        style, inherited = styles.get(element, {}), fonts.get(element.getparent(), {})
        family = style.get("font-family") or element.get("face")
        if drawn := symbols(family.split(",")[0].strip("'\" ")) if family else inherited:
            fonts[element], element.text = drawn, (element.text or "").translate(drawn)
        if inherited and element.tail:
            element.tail = element.tail.translate(inherited)
        if element.tag == "sup" or style.get("vertical-align") == "super":
            element.text = RAISED + (element.text or "")
    for control in root.xpath("//input | //select"):
        control.tail = _answer(control) + (control.tail or "")
        control.drop_tree()
    for items in list(root.iter("ol")):
        _number(items, styles.get(items, {}))


def _answer(control: Any) -> str:
    if control.tag == "select":
        options = control.xpath(".//option[@selected]") or control.xpath(".//option")[: not control.multiple]
        return ", ".join(option.text_content().strip() for option in options)
    if control.checkable:
        return "☒" if "checked" in control.attrib else "☐"
    return control.get("value", "") if control.type in ("text", "number", "date") else ""


def _number(items: Any, style: Style) -> None:
    named = (style.get("list-style-type") or style.get("list-style", "")).split()
    kind = next((LIST_STYLES[word] for word in named if word in LIST_STYLES), items.get("type", "1"))
    number = _whole(items.get("start"), 1)
    for item in items.iterchildren("li"):
        number = _whole(item.get("value"), number)
        first = item[0] if len(item) and item[0].tag in ("p", "div") and not (item.text or "").strip() else item
        first.text = ("" if "none" in named else f"{numeral(number, kind)}. ") + (first.text or "")
        item.tag, number = "div", number + 1
    items.tag = "div"


def _whole(text: str | None, otherwise: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?\d{1,9}\s*", text) else otherwise

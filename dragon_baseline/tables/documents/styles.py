"""How the elements of an HTML page look, as far as that changes what a person reads."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dragon_baseline.errors import needs_extra

Style = dict[str, str]
PROPERTIES = {"display", "visibility", "mso-hide", "opacity", "font-size", "font-family", "vertical-align"}
PROPERTIES |= {"text-decoration", "text-decoration-line", "list-style", "list-style-type"}
STRUCK = ("del", "s", "strike")


def find_styles(root: Any) -> dict[Any, Style]:
    """By element: what the page's style sheets and the element's own `style` declare. Nothing is inherited."""
    with needs_extra("documents"):
        import cssselect
        import tinycss2
    matches = []
    for rule in (rule for sheet in root.iter("style") for rule in _screen_rules(sheet.text or "", sheet.get("media"))):
        try:
            declared = _declared(rule.content)
            for selector in cssselect.parse(tinycss2.serialize(rule.prelude)) if declared else []:
                if not selector.pseudo_element:
                    path = cssselect.HTMLTranslator().selector_to_xpath(selector)
                    matches.append((selector.specificity(), root.xpath(path), declared))
        except cssselect.SelectorError:  # a browser also skips a rule that it does not understand
            continue
    styles: dict[Any, Style] = defaultdict(dict)
    for _, elements, declared in sorted(matches, key=lambda match: match[0]):
        for element in elements:
            styles[element] |= declared
    for element in root.xpath("//*[@style]"):
        styles[element] |= _declared(element.get("style"))
    return styles


def is_unseen(element: Any, style: Style) -> bool:
    """Hidden, or struck out."""
    is_hidden = "hidden" in element.attrib or element.tag == "template"
    # Layouts give a container no size of font, to close the gaps between its parts.
    sizes = [style.get("opacity", ""), "" if len(element) else style.get("font-size", "")]
    lines = style.get("text-decoration-line") or style.get("text-decoration")
    return (
        style.get("display", "none" if is_hidden else "") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or style.get("mso-hide") == "all"
        or any(re.fullmatch(r"[0.]+[a-z%]*", size) for size in sizes)
        or ("line-through" in lines if lines else element.tag in STRUCK)
    )


def _screen_rules(css: Any, media: str | None) -> Iterator[Any]:
    import tinycss2

    if (media or "all").strip().lower() in ("all", "screen"):
        for rule in tinycss2.parse_stylesheet(css):
            if rule.type == "qualified-rule":
                yield rule
            elif rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content:
                yield from _screen_rules(rule.content, tinycss2.serialize(rule.prelude))


def _declared(css: Any) -> Style:
    import tinycss2

    found = (own for own in tinycss2.parse_blocks_contents(css) if own.type == "declaration")
    return {d.lower_name: tinycss2.serialize(d.value).strip().lower() for d in found if d.lower_name in PROPERTIES}

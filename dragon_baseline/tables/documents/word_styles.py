"""Word's styles and numbered lists, as ECMA-376 defines them."""

import re
from collections import defaultdict
from typing import Any

from dragon_baseline.tables.documents.signs import BULLET, numeral

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f"{{{NAMESPACE}}}"
NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def value(element: Any, *path: str) -> str | None:
    found = None if element is None else element.find("/".join(f"{W}{name}" for name in path))
    return None if found is None else found.get(f"{W}val")


def is_on(switch: Any) -> bool:
    return switch is not None and switch.get(f"{W}val") not in ("0", "false", "off")


class Styles:
    def __init__(self, root: Any) -> None:
        self._by_id = {style.get(f"{W}styleId"): style for style in root.iter(f"{W}style")}

    def of_run(self, own: Any, paragraph: Any) -> dict[str, Any]:
        """A run's properties by name. Its own beat those of its style, which beat those of its paragraph's style."""
        styles = [*self._lineage(value(own, "rStyle")), *self._lineage(value(paragraph, "pPr", "pStyle"))]
        layers = [layer for layer in [own, *(style.find(f"{W}rPr") for style in styles)] if layer is not None]
        return {found.tag.removeprefix(W): found for layer in reversed(layers) for found in layer.iterchildren(f"{W}*")}

    def list_of(self, paragraph: Any) -> tuple[str | None, int]:
        """The list that a paragraph is an item of, and its level."""
        holders = [paragraph, *self._lineage(value(paragraph, "pPr", "pStyle"))]
        name, level = (
            next(filter(None, (value(holder, "pPr", "numPr", part) for holder in holders)), None)
            for part in ("numId", "ilvl")
        )
        return name, int(level or 0)

    def _lineage(self, name: str | None) -> list[Any]:
        lineage: list[Any] = []
        while name and (style := self._by_id.get(name)) is not None and style not in lineage:
            lineage.append(style)
            name = value(style, "basedOn")
        return lineage


class Lists:
    """Counts items in the order of the document. Lists of one definition count on together, unless they restart."""

    def __init__(self, root: Any) -> None:
        self._lists = {own.get(f"{W}numId"): own for own in root.iter(f"{W}num")}
        self._definitions = {own.get(f"{W}abstractNumId"): own for own in root.iter(f"{W}abstractNum")}
        self._linked = {value(own, "styleLink"): own for own in self._definitions.values()}
        self._counts: dict[Any, dict[int, int]] = defaultdict(dict)  # by definition, then by level
        self._begun: set[tuple[str | None, int]] = set()

    def next_label(self, name: str | None, level: int) -> str:
        """Such as `3.`, `b)` or `2.1`. Empty for a paragraph that is in no list."""
        own = self._lists.get(name)
        if own is None or (definition := self._definitions.get(value(own, "abstractNumId"))) is None:
            return ""
        if link := value(definition, "numStyleLink"):
            definition = self._linked.get(link, definition)
        levels = {int(found.get(f"{W}ilvl", 0)): found for found in [*definition.iter(f"{W}lvl"), *own.iter(f"{W}lvl")]}
        counts = self._counts[definition]

        def first(at: int) -> int:
            return int(value(levels.get(at), "start") or 0)

        counts[level] = counts[level] + 1 if level in counts else first(level)
        restart = value(own.find(f"{W}lvlOverride[@{W}ilvl='{level}']"), "startOverride")
        if restart and (name, level) not in self._begun:
            counts[level] = int(restart)
        self._begun.add((name, level))
        for deeper in [at for at in counts if at > level and value(levels.get(at), "lvlRestart") != "0"]:
            del counts[deeper]

        def written(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            kind = value(levels.get(at), "numFmt") or ""
            return "" if kind == "none" else numeral(counts.get(at, first(at)), NUMERALS.get(kind, "1"))

        is_bullet = value(levels.get(level), "numFmt") == "bullet"
        return BULLET if is_bullet else re.sub(r"%([1-9])", written, value(levels.get(level), "lvlText") or "")

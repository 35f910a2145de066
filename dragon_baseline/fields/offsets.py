"""Read entities as annotation tools export them, each with its own way to count characters."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.log import logger
from dragon_baseline.tables.table import warn_of_rows
from dragon_baseline.task.spans import Span
from dragon_baseline.text.entities import Words


class Counting(NamedTuple):
    """How a tool counts characters, where it differs from Python."""

    line_end: int | None  # what each line end counts as, whether the text has \n or \r\n there
    emoji: int  # a browser counts two

    def positions(self, text: str) -> list[int] | range:
        """For each position in the text, the tool's offset."""
        if self == PLAIN:
            return range(len(text) + 1)
        widths = [self.emoji if sign > "\uffff" else 1 for sign in text]
        for found in re.finditer("\r?\n", text) if self.line_end else []:
            widths[found.start() : found.end()] = [0] * (len(found[0]) - 1) + [self.line_end or 0]
        return [0, *accumulate(widths)]


PLAIN = Counting(None, 1)
COUNTINGS = {
    PLAIN: "each character as one",
    Counting(1, 1): "a Windows line end as one character, as doccano does",
    Counting(None, 2): "an emoji as two characters, as a browser does",
    Counting(1, 2): "a Windows line end as one character and an emoji as two",
    Counting(2, 1): "each line end as two characters",
}


class Annotation(NamedTuple):
    span: Span  # by the tool's offsets
    quote: str | None


def read_span_column(name: str, cells: Mapping[int, str], texts: Mapping[int, str] | None) -> dict[int, list[Span]]:
    """The entities by row. A report that its tool lists as not yet done is left out."""
    listed = {}
    for row, cell in cells.items():
        with errors_at(f"row {row}"):
            listed[row] = _annotations(cell)
    # In Label Studio's full export, a task that nobody opened has an empty list of annotations.
    if any(re.search(r'"result":\s*\[', cell) for cell in cells.values()):
        listed = {row: own for row, own in listed.items() if json.loads(cells[row])}
    done = {row: own for row, own in listed.items() if own is not None}
    if texts is None:
        return {row: [one.span for one in own] for row, own in done.items()}

    # One tool wrote the column. Its way to count is the one under which most entities begin and end with a word.
    tried: dict[Counting, tuple[list[int], dict[int, list[Span | None]]]] = {}
    for counting in COUNTINGS:
        placed = {row: _place(own, texts[row], counting) for row, own in done.items()}
        tried[counting] = [row for row, own in placed.items() for _ in range(_misfits(own, texts[row]))], placed
        if not tried[counting][0]:
            break
    best = min(tried, key=lambda counting: len(tried[counting][0]))
    misfits, placed = tried[best]
    spans = {}
    for row, found in placed.items():
        if None in found and all(one.quote for one in done[row]):  # quotes prove a way to count for a single row
            found = next((own for way in COUNTINGS if None not in (own := _place(done[row], texts[row], way))), found)
        if None in found:
            raise InputError(f"row {row}: an entity's offsets do not fit the text. Was it changed after labelling?")
        spans[row] = [span for span in found if span]
    if best != PLAIN:
        logger.info(f"The offsets in {name!r} count {COUNTINGS[best]}, and are read so.")
    unproven = [row for row in misfits if not all(one.quote for one in done[row])]
    if len(unproven) > 0.2 * sum(map(len, spans.values())):
        problem = "have entities that begin or end within a word. Check that the text is the one that was labelled"
        warn_of_rows(sorted(set(unproven)), problem, name)
    return spans


def _annotations(cell: str) -> list[Annotation] | None:
    try:
        listed = json.loads(cell)
        if any(isinstance(entry, dict) and "result" in entry for entry in listed):  # Label Studio's full export
            done = [entry for entry in listed if not entry.get("was_cancelled")]
            if len(done) > 1:
                raise InputError("it has several annotations; keep one for each report")
            if not done:
                return None
            listed = [result["value"] for result in done[0]["result"] if "start" in result.get("value", {})]
        return [annotation for entry in listed for annotation in _of_entry(entry)]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("expected a list of entities, each as [start, end, type] or an object with these") from None


def _of_entry(entry: Any) -> list[Annotation]:
    fields = entry if isinstance(entry, dict) else dict(zip(("start", "end", "label"), entry, strict=True))
    start, end = (int(fields[key if key in fields else f"{key}_offset"]) for key in ("start", "end"))
    names = fields.get("labels") or [fields.get("label") or fields["type"]]
    return [Annotation(Span(str(name).strip(), start, end), fields.get("text")) for name in names]


def _place(annotations: list[Annotation], text: str, counting: Counting) -> list[Span | None]:
    """Each entity's place in the text, or None where it lies outside it or its quote is not there."""
    positions, placed = counting.positions(text) if annotations else [], list[Span | None]()
    for (name, first, last), quote in annotations:
        start, end = bisect_left(positions, first), bisect_left(positions, last)
        fits = 0 <= first < last <= positions[-1] and (quote is None or _squeeze(quote) == _squeeze(text[start:end]))
        placed.append(Span(name, start, end) if fits else None)
    return placed


def _misfits(spans: list[Span | None], text: str) -> int:
    """How many entities have no place or cut a word. A space at either end is usual for a selection with a mouse."""
    words = Words.of(text if spans else "")
    starts, ends = set(words.starts), set(words.ends)

    def fits(span: Span) -> bool:
        quote = text[span.start : span.stop]
        return span.stop - len(quote.lstrip()) in starts and span.start + len(quote.rstrip()) in ends

    return sum(not (span and fits(span)) for span in spans)


def _squeeze(text: str) -> str:
    return "".join(str(text).replace("\\n", " ").split())

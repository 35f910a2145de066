"""Go between entities as character spans, as annotation tools export them, and a tag for each word."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.task.spans import Span

# As DRAGON splits words: at signs, and between letters and digits.
WORD = re.compile(r"(?:[^\W\d_][\u0300-\u036f]*)+|\d+|\S")


class Words(NamedTuple):
    words: list[str]
    starts: list[int]
    ends: list[int]

    @classmethod
    def of(cls, text: str) -> "Words":
        found = list(WORD.finditer(text))
        return cls([word[0] for word in found], [word.start() for word in found], [word.end() for word in found])

    def to_words(self, span: Span) -> Span:
        """An entity that ends within a word takes all of it."""
        return Span(span.type, bisect_right(self.ends, span.start), bisect_left(self.starts, span.stop))

    def to_characters(self, span: Span) -> Span:
        return Span(span.type, self.starts[span.start], self.ends[span.stop - 1])

    def tags(self, spans: Sequence[Span]) -> list[list[str]]:
        """For each word, the tags of the character spans that it lies in."""
        tags: list[dict[str, str]] = [{} for _ in self.words]
        for name, start, stop in sorted(map(self.to_words, spans), key=lambda span: (span.start, -span.stop)):
            for word in range(start, stop):
                tags[word].setdefault(name, f"{'B' if word == start else 'I'}-{name}")
        return [list(own.values()) or ["O"] for own in tags]


def read_spans(cell: str, text: str) -> list[Span] | None:
    """None for a report that an annotation tool lists as not yet done."""
    try:
        listed = json.loads(cell)
        if any(isinstance(entry, dict) and "result" in entry for entry in listed):  # Label Studio's full export
            done = [entry for entry in listed if not entry.get("was_cancelled")]
            if len(done) > 1:
                raise InputError("it has several annotations; keep one for each report")
            if not done:
                return None
            listed = [result["value"] for result in done[0]["result"] if "start" in result.get("value", {})]
        return [span for entry in listed for span in _spans_of(entry, text)]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("expected a list of entities, each as [start, end, type] or an object with these") from None


def _spans_of(entry: Any, text: str) -> Iterator[Span]:
    fields = entry if isinstance(entry, dict) else dict(zip(("start", "end", "label"), entry, strict=True))
    start, end = (int(fields[key if key in fields else f"{key}_offset"]) for key in ("start", "end"))
    quote = fields.get("text")

    def holds() -> bool:
        return 0 <= start < end <= len(text) and (quote is None or _squeeze(quote) == _squeeze(text[start:end]))

    if quote is not None and not holds():  # a browser counts an emoji as two
        units = text.encode("utf-16-le", "surrogatepass")
        start, end = (len(units[: 2 * max(at, 0)].decode("utf-16-le", "replace")) for at in (start, end))
    if not holds():
        raise InputError("an entity's offsets do not fit the text. Was it changed, or its line ends, after labelling?")
    names = fields.get("labels") or [fields.get("label") or fields["type"]]
    return (Span(str(name).strip(), start, end) for name in names)


def _squeeze(text: str) -> str:
    return "".join(str(text).replace("\\n", " ").split())

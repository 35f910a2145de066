"""Cut a report into the passages that readers are shown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from dragon_baseline.extraction.reading.words import FUNCTION_WORDS, Word, split_words
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.sections import has_word
from dragon_baseline.text.negation import statement_spans
from dragon_baseline.text.splitting import split_text

LONGEST_PASSAGE = 320  # characters
SHORTEST_WRAPPED_LINE = 30  # characters
# A section under one of these says why the examination was asked for, which is not what it found.
REFERRAL_HEADINGS = (
    *("indication*", "clinical", "history", "reason", "question", "referral"),
    *("indicatie", "klinische", "vraagstelling", "klinik", "fragestellung", "anamnese", "indikation"),
    *("indicaci*", "motivo", "motif", "renseignements", "quesito"),
)


@dataclass(frozen=True)
class Passage:
    text: str  # as readers get it, with broken lines joined
    quote: str  # as the report has it
    heading: str = ""

    @cached_property
    def words(self) -> list[Word]:
        return split_words(self.text)

    @cached_property
    def is_referral(self) -> bool:
        return has_word(self.heading, REFERRAL_HEADINGS)


def split_passages(report: ClinicalReport) -> list[Passage]:
    return [
        Passage(text, report.verbatim(quote), section.heading)
        for section in report.sections
        if section.text
        for text, quote in _sentences(section.written)
    ]


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Yield each sentence as it is read and as it is written. OCR often puts a full stop at the end of every line."""
    spans = statement_spans(text)
    has_capitals = any(text[start].isupper() for start, _ in spans[1:])
    groups: list[list[tuple[int, int]]] = []
    for start, end in spans:
        fits = groups and end - groups[-1][0][0] <= LONGEST_PASSAGE
        if fits and _runs_on(text[slice(*groups[-1][-1])], text[start:end], has_capitals):
            groups[-1].append((start, end))
        else:
            groups.append([(start, end)])
    for *earlier, last in groups:
        quote = text[(earlier[0] if earlier else last)[0] : last[1]]
        if earlier:
            parts = [*(text[start:end].removesuffix(".") for start, end in earlier), text[slice(*last)]]
            yield " ".join(" ".join(parts).split()), quote
        else:
            for _, piece in split_text(quote, lambda piece: len(piece) <= LONGEST_PASSAGE, guess=LONGEST_PASSAGE):
                yield " ".join(piece.split()), piece.strip()


def _runs_on(sentence: str, following: str, has_capitals: bool) -> bool:
    if sentence.endswith((":", ",.", "-.")):
        return True
    if not sentence.endswith("."):
        return False
    last = re.split(r"\s", sentence[:-1])[-1].lower()
    is_open = len(last) > 1 and last in FUNCTION_WORDS and last not in ("it", "there", "this", "patient", "report")
    return is_open or (has_capitals and following[0].islower() and len(sentence) >= SHORTEST_WRAPPED_LINE)

"""The text of one PDF page, as it looks when the page is drawn."""

import re
from collections.abc import Iterator
from ctypes import addressof
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dragon_baseline.tables.documents.signs import RAISED, with_powers

UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese
# The library takes the small gap between such a sign and a Latin one for a space.
FALSE_SPACE = re.compile(f"(?<={UNSPACED}) | (?={UNSPACED})")
WORD = re.compile(r"\w+|[!-/:-@]")
AFTER_DIGIT = re.compile(r"(?<=\d)(?=(\s*)[-\u2212]?\d+(\r\n(?=.))?)")
PIXELS_PER_POINT, MOST_PIXELS = 1.5, 2_000  # along a side
DARK, EVEN = 64, 12  # in greys from 0 to 255
THIN = 3  # points
LAST_LATIN = "\u024f"


class Word(NamedTuple):
    start: int
    stop: int
    left: float
    bottom: float
    right: float
    top: float


class Page:
    def __init__(self, page: Any) -> None:
        from pypdfium2.raw import FPDFText_GetUnicode

        self.page, self.letters = page, page.get_textpage()
        self.signs = [chr(FPDFText_GetUnicode(self.letters, at)) for at in range(self.letters.count_chars())]
        self.stored = "".join(self.signs)  # while `signs` changes, each keeps its place

    def text(self, *, is_form: bool) -> str:
        for space in FALSE_SPACE.finditer(self.stored):
            self._drop_if_added(space.start())
        self._mark_powers()
        if words := [self._word(found) for found in WORD.finditer(self.stored)]:
            for word in [*self._unseen(words), *self._struck(words)]:
                self._drop(word)
        return with_powers(self._from_top() if is_form else "".join(self.signs))

    def _box(self, at: int) -> tuple[float, float, float, float]:
        """Left, bottom, right and top. It is as high as the font, whichever the sign."""
        return self.letters.get_charbox(at, loose=True)

    def _drop_if_added(self, at: int) -> None:
        """The library adds spaces and line breaks where it sees a gap."""
        from pypdfium2.raw import FPDFText_IsGenerated

        if FPDFText_IsGenerated(self.letters, at):
            self.signs[at] = ""

    def _mark_powers(self) -> None:
        for found in AFTER_DIGIT.finditer(self.stored):
            start, raised = found.span(1)
            (_, bottom, right, top), (left, own_bottom, *_) = self._box(start - 1), self._box(raised)
            height = top - bottom
            if 0.2 * height < own_bottom - bottom < 0.8 * height and abs(left - right) < 0.2 * height:
                self.signs[start : raised + 1] = [""] * (raised - start) + [RAISED + self.signs[raised]]
                # The library takes the step down for the end of a line.
                if found[2] and abs(self._box(found.end(2))[1] - bottom) < 0.2 * height:
                    self.signs[slice(*found.span(2))] = ["", ""]

    def _word(self, found: re.Match[str]) -> Word:
        lefts, bottoms, rights, tops = zip(self._box(found.start()), self._box(found.end() - 1), strict=True)
        return Word(*found.span(), min(lefts), min(bottoms), max(rights), max(tops))

    def _drop(self, word: Word) -> None:
        stop = word.stop + (self.stored[word.stop : word.stop + 1] == " ")
        self.signs[word.start : stop] = [""] * (stop - word.start)

    def _unseen(self, words: list[Word]) -> Iterator[Word]:
        """A word is not seen if its place has one colour: under a box, in the paper's own colour, or off the page."""
        scale = min(PIXELS_PER_POINT, MOST_PIXELS / max(*self.page.get_size(), 1))
        bitmap = self.page.render(scale=scale, grayscale=True)
        greys, to_pixel = bitmap.to_numpy(), bitmap.get_posconv(self.page).to_bitmap
        for word in words:
            # A box that was drawn by hand covers the letters, and not the room above and below them.
            _, low, _, high = self.letters.get_charbox(word.start)
            around = 1 if word.stop - word.start == 1 else 0  # a full stop is of one colour by itself
            corners = to_pixel(word.left, low - around), to_pixel(word.right, high + around)
            columns, rows = (slice(max(min(ends), 0), max(*ends, -1) + 1) for ends in zip(*corners, strict=True))
            place = greys[rows, columns]
            # A script whose font this machine lacks is drawn as nothing, though a person would see it.
            has_font = max(self.stored[word.start : word.stop]) <= LAST_LATIN
            if not place.size or (np.ptp(place) <= EVEN and (has_font or place.max() < DARK)):
                yield word

    def _struck(self, words: list[Word]) -> Iterator[Word]:
        """A line through the middle of words strikes them out, if it begins and ends with them as no table's does."""
        left, bottom, right, top = np.array([word[2:] for word in words]).T
        height = top - bottom
        for start, stop, level in self._level_lines():
            is_crossed = (level > bottom + 0.3 * height) & (level < top - 0.3 * height)
            crossed = np.flatnonzero(is_crossed & (left > start - 1) & (right < stop + 1))
            if not len(crossed):
                continue
            if max(left[crossed].min() - start, stop - right[crossed].max()) < height[crossed].max() / 2:
                yield from (words[at] for at in crossed)

    def _level_lines(self) -> Iterator[tuple[float, float, float]]:
        """Where each begins and ends, and how high it stands. A reader's own strike-out marks count too."""
        from pypdfium2 import raw

        for path in self.page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1):
            left, bottom, right, top = path.get_bounds()
            if top - bottom < THIN < right - left:
                yield left, right, (bottom + top) / 2
        for index in range(raw.FPDFPage_GetAnnotCount(self.page)):
            mark, corners = raw.FPDFPage_GetAnnot(self.page, index), raw.FS_QUADPOINTSF()
            is_strike = raw.FPDFAnnot_GetSubtype(mark) == raw.FPDF_ANNOT_STRIKEOUT
            for line in range(raw.FPDFAnnot_CountAttachmentPoints(mark) if is_strike else 0):
                raw.FPDFAnnot_GetAttachmentPoints(mark, line, corners)
                yield corners.x1, corners.x2, (corners.y1 + corners.y3) / 2
            raw.FPDFPage_CloseAnnot(mark)

    def _from_top(self) -> str:
        """A form's answers are written after all its questions, so only their places put each beside its own."""
        from pypdfium2.raw import FPDFText_GetTextObject

        def source(at: int) -> int | None:
            found = FPDFText_GetTextObject(self.letters, at)
            return addressof(found.contents) if found else None

        inked = [at for at, sign in enumerate(self.stored) if not sign.isspace()]
        pieces = [
            (self._box(places[0]), "".join(self.signs[places[0] : places[-1] + 1]))
            for places in (list(own) for _, own in groupby(inked, source))
        ]
        lines: list[list[tuple[tuple[float, ...], str]]] = []
        for box, text in sorted(pieces, key=lambda piece: -piece[0][3]):
            if not lines or (box[1] + box[3]) / 2 < lines[-1][0][0][1]:
                lines.append([])
            lines[-1].append((box, text))
        return "\n".join(" ".join(text for _, text in sorted(line)).replace(f" {RAISED}", RAISED) for line in lines)

"""Turn reports into overlapping windows of tokens, so that no token goes unread."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dragon_baseline.learners.encoder.hints import COLUMNS, body_hints, question_hints
from dragon_baseline.text.report import Report

# WordPiece and SentencePiece read a line break as a space, so they get the first of these signs that they know.
LINE_BREAKS = ("\n", " ¶", " |", " ;")


@dataclass(frozen=True)
class Window:
    """Rows are tokens. Columns are the token's id, its segment, and its hints."""

    tokens: np.ndarray
    own: slice  # the tokens that this window answers for; the others are context
    multiple: int = 1  # a Longformer pads each window to a multiple of its attention window

    @property
    def padded_length(self) -> int:
        return math.ceil(len(self.tokens) / self.multiple) * self.multiple


@dataclass(frozen=True)
class Reading:
    """One report as the encoder sees it. Its states are those of each window's own tokens, in order."""

    windows: list[Window]
    words: np.ndarray  # indices of the report's words that are read
    word_states: np.ndarray  # the state of each such word's first token
    cut_tokens: int  # of a question that is too long to repeat in each window


def split_evenly(tokens: int, *, room: int, overlap: int) -> list[tuple[range, range]]:
    """Windows of equal length, so that none is padded: for each, the tokens that it sees and that it owns.

    >>> split_evenly(10, room=6, overlap=2)
    [(range(0, 6), range(0, 5)), (range(4, 10), range(5, 10))]
    """
    count = max(math.ceil((tokens - overlap) / (room - overlap)), 1)
    length = math.ceil((tokens + (count - 1) * overlap) / count)
    starts = np.linspace(0, tokens - length, count).round().astype(int).tolist()
    borders = [0, *((start + length + following) // 2 for start, following in pairwise(starts)), tokens]
    return [(range(start, start + length), range(*own)) for start, own in zip(starts, pairwise(borders), strict=True)]


class Windower:
    def __init__(
        self,
        tokenizer: Any,
        *,
        size: int,
        overlap: int,
        line_breaks: bool = True,
        multiple: int = 1,
        question_last: bool = False,
    ) -> None:
        self.tokenizer = tokenizer
        self.size = size
        self.overlap = overlap
        self.multiple = multiple
        self.question_last = question_last
        self._line_break = _line_break(tokenizer) if line_breaks else ""
        self._single = _frame(tokenizer("a", return_token_type_ids=True))
        self._pair = _frame(tokenizer("a", "a", return_token_type_ids=True))

    def read(self, reports: Sequence[Report], selections: Sequence[np.ndarray]) -> list[Reading]:
        """Tokenise the selected words of each report."""
        bodies = self._tokenise(
            [_spell(report, words, self._line_break) for report, words in zip(reports, selections, strict=True)]
        )
        questions = self._tokenise([[f" {word}" for word in report.question] for report in reports])
        return list(map(self._reading, reports, selections, bodies, questions))

    def _tokenise(self, texts: Sequence[list[str]]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each list of words: its tokens, and the word that each token ends in."""
        encoded = self.tokenizer(
            ["".join(words) for words in texts],
            add_special_tokens=False,
            split_special_tokens=True,  # a report that holds `</s>` stays text
            truncation=False,
            padding=False,
            verbose=False,
        ).encodings
        results = []
        for words, encoding in zip(texts, encoded, strict=True):
            ends = [end for _, end in encoding.offsets]
            word_of = np.searchsorted(np.cumsum([len(word) for word in words]), ends).clip(max=len(words) - 1)
            results.append((np.array(encoding.ids, dtype=np.int32), word_of))
        return results

    def _reading(
        self,
        report: Report,
        words: np.ndarray,
        body: tuple[np.ndarray, np.ndarray],
        question: tuple[np.ndarray, np.ndarray],
    ) -> Reading:
        (ids, word_of), (question_ids, question_word_of) = body, question
        cut, segment = 0, 0
        if report.question:
            opening, between, closing = self._pair
            first, second = 0, _segment(closing)
            segment, question_segment = (first, second) if self.question_last else (second, first)
            asked = _rows(question_ids, question_segment, question_hints(report)[question_word_of])
            asked, cut = asked[: self.size // 2], max(len(asked) - self.size // 2, 0)
            lead = opening if self.question_last else np.concatenate([opening, asked, between])
            closing = np.concatenate([between, asked, closing]) if self.question_last else closing
        else:
            lead, closing = self._single
            segment = _segment(closing)
        rows = _rows(ids, segment, body_hints(report)[words][word_of])
        room = self.size - len(lead) - len(closing)
        parts = split_evenly(len(rows), room=room, overlap=min(self.overlap, room // 2))
        windows = []
        for index, (seen, own) in enumerate(parts):
            tokens = np.concatenate([lead, rows[seen.start : seen.stop], closing])
            # The first window also owns its lead and the last its closing, so an empty report has states too.
            start = len(lead) + own.start - seen.start if index else 0
            stop = len(lead) + own.stop - seen.start if index < len(parts) - 1 else len(tokens)
            windows.append(Window(tokens, slice(start, stop), self.multiple))
        first_tokens = np.searchsorted(word_of, np.arange(len(words))).clip(max=len(rows) + len(closing) - 1)
        return Reading(windows, words, len(lead) + first_tokens, cut)


def _line_break(tokenizer: Any) -> str:
    def survives(sign: str) -> bool:
        ids = tokenizer(f"a{sign} a", add_special_tokens=False)["input_ids"]
        return sign.strip(" ") in tokenizer.decode(ids)

    return next(filter(survives, LINE_BREAKS), "")


def _spell(report: Report, words: np.ndarray, line_break: str) -> list[str]:
    """Each word with the space before it. A skipped passage leaves a space too.

    A line break goes with the word before it, so that the next word's first token is still that word's own.
    """
    indices = words.tolist()
    spelled = [
        f" {report.words[index]}" if report.gaps[index] or index != previous + 1 else report.words[index]
        for previous, index in zip([-2, *indices], indices, strict=False)
    ]
    for position, following in enumerate(indices[1:]):
        if report.gaps[following] == "\n":
            spelled[position] += line_break
    return spelled


def _segment(closing: np.ndarray) -> int:
    return closing[0, 1] if len(closing) else 0


def _rows(ids: Sequence[int] | np.ndarray, segments: Any, hints: np.ndarray | int = 0) -> np.ndarray:
    rows = np.zeros((len(ids), 2 + COLUMNS), dtype=np.int32)
    rows[:, 0], rows[:, 1], rows[:, 2:] = ids, segments, hints
    return rows


def _frame(example: Any) -> list[np.ndarray]:
    """The special tokens before, between and after the texts of an example."""
    rows = _rows(example["input_ids"], example["token_type_ids"])
    texts = example.sequence_ids()
    places = [[at for at, text in enumerate(texts) if text == index] for index in sorted(set(texts) - {None})]
    edges = [0, *(edge for text in places for edge in (text[0], text[-1] + 1)), len(rows)]
    return [rows[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]

"""The figures of a field of phrases. They stand apart, as the libraries that compute them are an extra."""

from dataclasses import dataclass

Figures = dict[str, float | None]


@dataclass(frozen=True)
class PhraseScores:
    filled_cells: int  # in the truth
    published: Figures
    always_empty: Figures  # the published figures of an answer that says nothing
    non_empty: Figures  # the published figures where the truth says something
    sound: Figures

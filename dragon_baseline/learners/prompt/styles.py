"""The ways to prompt, from the cheapest to the richest."""

from pydantic import BaseModel, Field

# (examples, words of each). Many short examples teach more than a few long ones at the same cost.
EXAMPLE_LADDER = [(2, 25), (3, 25), (4, 25), (5, 30), (6, 30), (6, 50), (8, 60), (8, 150), (12, 150), (16, 250)]
REPORT_LADDER = [None, 1000, 500, 250, 120, 60]  # words to read of a report; None for all


class Style(BaseModel, frozen=True):
    examples: int = Field(ge=0)
    example_words: int = Field(default=150, ge=1)
    report_words: int | None = Field(default=None, ge=1)
    guideline: bool = False

    def __str__(self) -> str:
        limit = f", about {self.report_words} words of a report" if self.report_words else ""
        return f"{self.examples} examples{' and the guideline' * self.guideline}{limit}"


def ladder(examples: int | None, *, report_words: int | None, guideline: bool) -> list[Style]:
    """`examples` is the user's setting, if there is one."""
    rungs = EXAMPLE_LADDER if examples is None else sorted({(examples, words) for _, words in EXAMPLE_LADDER})
    return [
        Style(examples=n, example_words=words, report_words=report_words, guideline=guideline) for n, words in rungs
    ]

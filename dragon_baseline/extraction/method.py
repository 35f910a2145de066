"""How the questions are put to a language model."""

from dataclasses import dataclass
from enum import StrEnum

from dragon_baseline.fields.yes_no import LEVELS, NO, YES


class Strategy(StrEnum):
    UNIFIED = "unified"  # one prompt for all fields
    PER_CATEGORY = "per-category"  # one for each field
    HEADING_FILTERED = "heading-filtered"  # one for each field, on the sections that may hold it


class Prompting(StrEnum):
    ZERO_SHOT = "zero-shot"
    FEW_SHOT = "few-shot"
    CHAIN_OF_THOUGHT = "chain-of-thought"


@dataclass(frozen=True)
class Method:
    strategy: Strategy = Strategy.PER_CATEGORY
    prompting: Prompting = Prompting.ZERO_SHOT
    certainty: bool = False
    repeats: int = 1
    temperature: float = 0.0
    seed: int = 0

    @property
    def presence(self) -> list[str]:
        """The answers to a yes/no field, from absent to present."""
        return list(LEVELS) if self.certainty else [NO, YES]

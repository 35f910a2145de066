"""Tell whether new reports look like the training reports, in their language, length and words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.labelled.texts import digest
from dragon_baseline.learners.features import FEWEST_PATIENTS
from dragon_baseline.metrics.intervals import clopper_pearson
from dragon_baseline.text.places import Cells

PROFILE_STEM = "reports"
WORD = re.compile(r"[^\W\d_]+")
MOST_WORDS, MOST_REPORTS = 30_000, 5_000
TAIL = 0.02  # of the training reports are shorter, or longer, or have fewer known words than is usual
ALARMING_SHARE = 0.12  # of the new reports, at least, for a warning
FOREIGN, FEWEST_WORDS, ALARMING_FOREIGN_SHARE = 0.35, 8, 0.01  # the first is of the usual share of known words


@dataclass(frozen=True)
class Profile:
    """What the training reports are like."""

    words: frozenset[str]  # those that stand with several patients
    lengths: list[float]  # in words: the least that is usual, the median, and the most
    known_shares: list[float]  # of a report's words: the least that is usual, and the median
    digests: np.ndarray  # of each report, to know it again

    @classmethod
    def of(cls, reports: Sequence[Cells], patients: Sequence[int]) -> Self:
        distinct = {digest(cells): at for at, cells in enumerate(reports)}
        chosen = list(distinct.values())[:: len(distinct) // MOST_REPORTS + 1]
        sample = [_words(reports[at]) for at in chosen]
        held = dict.fromkeys((patients[at], word) for at, words in zip(chosen, sample, strict=True) for word in words)
        counts = Counter(word for _, word in held)
        common = {word: count for word, count in counts.most_common(MOST_WORDS) if count >= FEWEST_PATIENTS}
        # To a training report, a word is known if enough other patients have it, as it will be to a new one.
        shares = [sum(common.get(word, 0) > FEWEST_PATIENTS for word in own) / max(len(own), 1) for own in sample]
        lengths = np.quantile(list(map(len, sample)), [TAIL, 0.5, 1 - TAIL]) * [0.8, 1, 1.25]
        known_shares = np.quantile(shares, [TAIL, 0.5]) * [0.97, 1]
        return cls(frozenset(common), lengths.tolist(), known_shares.tolist(), np.array(sorted(distinct), np.uint64))

    def save(self, folder: Path) -> None:
        save_fields(folder / PROFILE_STEM, **vars(self) | {"words": sorted(self.words)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            saved = load_fields(folder / PROFILE_STEM)
            return cls(frozenset(saved.pop("words")), **saved)
        except Exception as error:
            raise InputError(
                f"{folder}: a file is missing or damaged ({describe_crash(error)}); copy it again"
            ) from None


@dataclass
class Drift:
    """Counts the unusual reports in a stream."""

    profile: Profile | None  # a model in format 1 has none
    counts: Counter[str] = field(default_factory=Counter)

    def see(self, cells: Cells) -> None:
        if not self.profile or not any(map(str.strip, cells)):
            return
        (shortest, _, longest), (fewest, usual), words = self.profile.lengths, self.profile.known_shares, _words(cells)
        share = sum(map(self.profile.words.__contains__, words)) / max(len(words), 1)
        is_foreign = len(words) >= FEWEST_WORDS and share < min(FOREIGN * usual, fewest)
        signs = {"short": len(words) < shortest, "long": len(words) > longest, "foreign": is_foreign}
        self.counts.update(signs | {"new words": share < fewest and not is_foreign, "all": 1})

    def warnings(self) -> list[str]:
        median = self.profile.lengths[1] if self.profile else 0
        signs = {
            "foreign": "have few words of the training reports, and may be in another language",
            "new words": "have many words that the training reports do not have",
            "short": f"are much shorter than the training reports, which have about {median:.0f} words",
            "long": f"are much longer than the training reports, which have about {median:.0f} words",
        }
        total, warnings = self.counts["all"], []
        for sign, meaning in signs.items():
            if total and clopper_pearson(self.counts[sign], total).low > (
                ALARMING_FOREIGN_SHARE if sign == "foreign" else ALARMING_SHARE
            ):
                warnings.append(
                    f"{self.counts[sign]:,} of {total:,} reports {meaning}. The model card may not hold for them."
                )
        return warnings


def _words(cells: Cells) -> list[str]:
    return WORD.findall(" ".join(cells).casefold())

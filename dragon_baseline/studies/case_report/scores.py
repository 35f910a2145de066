"""Score lists of phrases: as CaseReportBench does, and with figures that an empty answer cannot win."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from dragon_baseline.errors import needs_extra
from dragon_baseline.studies.case_report.figures import Figures, PhraseScores
from dragon_baseline.studies.formulas import harmonic_mean, mean, share

with needs_extra("extraction"):
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu.metrics.bleu import BLEU

Quotes = Sequence[str]
Cells = Sequence[tuple[Quotes, Quotes]]  # for each report, the truth and the answer

CELL_METRICS = ("token_set_ratio", "levenshtein", "exact_match", "bleu_1", "bleu_4", "rouge_l")
_BLEU, _ROUGE = BLEU(tokenize="13a", smooth_method="none", effective_order=True), RougeScorer(["rougeL"])


def raw_token_set_ratio(truth: Quotes, answer: Quotes) -> float:
    def clean(phrase: str) -> str:
        return re.sub(r"\W", " ", re.sub(r"[\x80-\xff]", "", phrase)).lower()

    return _mean_of_best(truth, answer, lambda one, other: round(fuzz.token_set_ratio(one, other, processor=clean)))


def score_cell(truth: Quotes, answer: Quotes) -> dict[str, float]:
    """The published metrics, with their quirks."""
    # An empty list is scored as the word `unk`, which has no 4-gram.
    reference, hypothesis = (" ".join(phrases) if phrases else "unk" for phrases in (truth, answer))
    grams = _BLEU.sentence_score(hypothesis, [reference])
    ratio = closeness = float(not truth and not answer)
    if truth and answer:
        words = max(sum(len(phrase.split()) for phrase in phrases) for phrases in (truth, answer))
        # The raw ratio is already a percentage, so this reaches 1 for almost any short answer.
        ratio = min(1, raw_token_set_ratio(truth, answer) / max(words, 1))
        closeness = _mean_of_best(truth, answer, Levenshtein.normalized_similarity)
    return {
        "token_set_ratio": 100 * ratio,
        "levenshtein": closeness,
        "exact_match": float(list(truth) == list(answer)),
        "bleu_1": share(grams.counts[0], grams.totals[0]) or 0.0,
        "bleu_4": share(grams.counts[3], grams.totals[3]) or 0.0,
        "rouge_l": float(_ROUGE.score(reference, hypothesis)["rougeL"].fmeasure),
    }


def score_field(cells: Cells) -> PhraseScores:
    scores = [score_cell(truth, answer) for truth, answer in cells]
    filled = [score for score, (truth, _) in zip(scores, cells, strict=True) if truth]
    silent: Cells = [(truth, []) for truth, _ in cells]
    return PhraseScores(
        filled_cells=len(filled),
        published=_means(scores, CELL_METRICS) | _rates(cells),
        always_empty=_means([score_cell(*cell) for cell in silent], CELL_METRICS) | _rates(silent),
        non_empty=_means(filled, CELL_METRICS),
        sound=_sound_figures(cells),
    )


def score_fields(cells: Mapping[str, Cells]) -> tuple[dict[str, PhraseScores], PhraseScores]:
    """Each field, and all together: the published figures as a mean over fields, and the sound ones pooled."""
    fields = {name: score_field(own) for name, own in cells.items()}
    scores = list(fields.values())
    return fields, PhraseScores(
        filled_cells=sum(own.filled_cells for own in scores),
        published=_means([own.published for own in scores], list(scores[0].published)),
        always_empty=_means([own.always_empty for own in scores], list(scores[0].published)),
        non_empty=_means([own.non_empty for own in scores], CELL_METRICS),
        sound=_sound_figures([cell for own in cells.values() for cell in own]),
    )


def _mean_of_best(truth: Quotes, answer: Quotes, similarity: Callable[[str, str], float]) -> float:
    return sum(max(similarity(phrase, other) for other in answer) for phrase in truth) / len(truth)


def _means(scores: Sequence[Mapping[str, float | None]], names: Sequence[str]) -> Figures:
    return {name: mean(score[name] for score in scores) for name in names}


def _rates(cells: Cells) -> Figures:
    invented = mean(bool(answer) for truth, answer in cells if not truth)
    omitted = mean(not answer for truth, answer in cells if truth)
    return {"hallucination_percent": 100 * (invented or 0), "omission_percent": 100 * (omitted or 0)}


def _sound_figures(cells: Cells) -> Figures:
    """Precision and recall of filling a cell at all, and of its words. Two empty cells earn nothing."""
    bags = [[Counter(re.findall(r"\w+", " ".join(dict.fromkeys(side)).casefold())) for side in cell] for cell in cells]
    counts: dict[str, list[tuple[int, int, int]]] = {
        "cell": [(bool(truth and answer), bool(truth), bool(answer)) for truth, answer in cells],
        "word": [((truth & answer).total(), truth.total(), answer.total()) for truth, answer in bags],
    }
    figures: Figures = {}
    for unit, rows in counts.items():
        shared, true, given = (sum(row[column] for row in rows) for column in range(3))
        precision, recall = share(shared, given), share(shared, true)
        f1 = harmonic_mean(precision or 0, recall or 0) if true or given else None
        figures |= {f"{unit}_precision": precision, f"{unit}_recall": recall, f"{unit}_f1": f1}
    return figures

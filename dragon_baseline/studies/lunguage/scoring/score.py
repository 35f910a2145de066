"""LUNGUAGESCORE (Moon et al., PMLR 333:148-197): match the rows of a study or a patient, with partial credit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from dragon_baseline.studies.formulas import harmonic_mean, mean, share
from dragon_baseline.studies.lunguage.rows import Row
from dragon_baseline.studies.lunguage.scoring.similarity import Similarity
from dragon_baseline.studies.lunguage.sites import side_of

LABEL_WEIGHTS = {"dx_status": 0.5, "dx_certainty": 0.1}  # right or wrong
PHRASE_WEIGHTS = {  # in their order in a row's phrase
    **{"location": 0.2, "morphology": 0.05, "distribution": 0.05, "measurement": 0.05, "severity": 0.15},
    **{"onset": 0.15, "improved": 0.15, "worsened": 0.15, "no change": 0.1, "placement": 0.15},
}
TEXT_WEIGHTS = PHRASE_WEIGHTS | {
    "comparison": 0.03,
    "past hx": 0.01,
    "other source": 0.01,
    "assessment limitations": 0.01,
}
FIGURES = ("score", "precision", "recall")

Units = Mapping[str, Sequence[Row]]  # by study, or by patient


@dataclass(frozen=True)
class LunguageScore:
    score: float | None
    precision: float | None
    recall: float | None
    # An encoder finds `left` and `right` almost the same, so these count exact agreement on matched entities.
    same_status: float | None
    same_side: float | None
    only_in_truth: int  # units
    only_in_result: int
    units: dict[str, dict[str, float]]  # the score, precision and recall of each study or patient


def score_units(
    truth: Units, result: Units, similarity: Similarity, *, sequential: bool, as_package: bool = False
) -> LunguageScore:
    """A unit that the result lacks scores 0, but the package skips it."""
    shared = [unit for unit in truth if result.get(unit)]
    order = _as_the_package_orders if as_package else _in_a_fixed_order
    units = {} if as_package else dict.fromkeys(truth, dict.fromkeys(FIGURES, 0.0))
    pairs: list[tuple[Row, Row]] = []
    for unit in shared:
        gold, predicted = order(truth[unit]), order(result[unit])
        credit = _credit(gold, predicted, similarity, sequential)
        chosen = linear_sum_assignment(1 - credit)
        units[unit] = _score(credit, *chosen)
        pairs += [(gold[g], predicted[p]) for g, p in zip(*chosen, strict=True)]
    pairs = [(gold, predicted) for gold, predicted in pairs if _are_one_entity(gold, predicted)]
    sides = [(side_of(gold["location"]), side_of(predicted["location"])) for gold, predicted in pairs]
    return LunguageScore(
        **{name: mean(unit[name] for unit in units.values()) for name in FIGURES},
        same_status=mean(gold["dx_status"].lower() == predicted["dx_status"].lower() for gold, predicted in pairs),
        same_side=mean(gold == predicted for gold, predicted in sides if gold),
        only_in_truth=len(truth) - len(shared),
        only_in_result=sum(unit not in truth for unit in result),
        units=units,
    )


def compared_texts(row: Row) -> set[str]:
    return {row["ent"], _name(row, True), _name(row, False), *(row[column] for column in TEXT_WEIGHTS)}


def _name(row: Row, sequential: bool) -> str:
    return row["entity_group"] if sequential else " ".join(filter(None, (row[c] for c in ("ent", *PHRASE_WEIGHTS))))


def _credit(gold: Sequence[Row], predicted: Sequence[Row], similarity: Similarity, sequential: bool) -> np.ndarray:
    """The credit of each pair of rows, shaped [gold, predicted], is meaning times structure times time."""

    def cells(column: str) -> tuple[list[str], list[str]]:
        return [row[column] for row in gold], [row[column] for row in predicted]

    def same(column: str) -> np.ndarray:
        first, second = ([cell.strip().lower() for cell in side] for side in cells(column))
        return np.equal.outer(np.array(first, dtype=object), np.array(second, dtype=object))

    earned, possible = np.zeros((2, len(gold), len(predicted)))
    for column, weight in (LABEL_WEIGHTS | TEXT_WEIGHTS).items():
        first, second = (np.array([bool(cell) for cell in side]) for side in cells(column))
        possible += weight * np.logical_or.outer(first, second)
        if first.any() and second.any():
            closeness = same(column) if column in LABEL_WEIGHTS else similarity(*cells(column), False)
            earned += weight * closeness * np.logical_and.outer(first, second)
    # The package uses single precision here, and its rounding decides between tied assignments.
    structure = np.divide(earned, possible, out=np.zeros_like(earned), where=possible > 0).astype(np.float32)
    meaning = similarity([_name(row, sequential) for row in gold], [_name(row, sequential) for row in predicted], True)
    return meaning * structure * (0.5 * same("sequence") + 0.5 * same("temporal_group") if sequential else 1)


def _score(credit: np.ndarray, gold: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """A row without a partner costs what it lacks of its best match, so a repeated right row is free."""
    hits = float(credit[gold, predicted].sum())
    extra = float(np.delete(1 - credit.max(axis=0), predicted).sum())
    missed = float(np.delete(1 - credit.max(axis=1), gold).sum())
    precision, recall = (share(hits, len(gold) + cost) or 0.0 for cost in (extra, missed))
    return {"score": harmonic_mean(precision, recall), "precision": precision, "recall": recall}


def _in_a_fixed_order(rows: Sequence[Row]) -> list[Row]:
    """The order of the rows breaks ties between assignments, so it must not be that of the file."""
    columns = ("ent", *LABEL_WEIGHTS, *TEXT_WEIGHTS, "entity_group", "sequence", "temporal_group")
    return sorted(rows, key=lambda row: [row[column] for column in columns])


def _as_the_package_orders(rows: Sequence[Row]) -> list[Row]:
    firsts: dict[tuple[str, ...], int] = {}
    for position, row in enumerate(rows):
        firsts.setdefault((row["study_id"],), position)
        firsts.setdefault((row["study_id"], row["ent"]), position)
    return sorted(rows, key=lambda row: (firsts[row["study_id"],], firsts[row["study_id"], row["ent"]]))


def _are_one_entity(gold: Row, predicted: Row) -> bool:
    first, second = ({row["ent"].lower(), row["normed_ent"].lower()} - {""} for row in (gold, predicted))
    return bool(first & second)

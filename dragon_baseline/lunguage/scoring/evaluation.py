"""Choose the rows and the units of both kinds of LUNGUAGESCORE."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.scoring.evaluation import short_names
from dragon_baseline.extraction.scoring.results import Evaluation, LunguageScore, ResultScores
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.lunguage.files import RowFile, read_rows
from dragon_baseline.lunguage.rows import SECTION_WORDS, Row
from dragon_baseline.lunguage.scoring import similarity
from dragon_baseline.lunguage.scoring.score import score_units
from dragon_baseline.lunguage.scoring.similarity import Similarity
from dragon_baseline.settings import Settings
from dragon_baseline.tables.schema import plain
from dragon_baseline.tables.table import Table

TIMELINE_NEEDS = ("subject_id", "sequence", "entity_group")


@dataclass(frozen=True)
class RowScoring:
    encoders: Sequence[str]
    sections: Sequence[str]  # all, if empty
    as_package: bool


@collect_warnings()
def evaluate_rows(truth: Table, results: Sequence[Table], scoring: RowScoring, settings: Settings) -> Evaluation:
    sections = {"impr" if plain(name) == "imp" else plain(name) for name in scoring.sections}
    if not sections <= SECTION_WORDS.keys():
        raise InputError(f"--sections takes some of {', '.join(SECTION_WORDS)}")

    def read(table: Table) -> RowFile:
        file = read_rows(table, as_package=scoring.as_package)
        if sections:
            table.find("section")
        return replace(file, rows=[row for row in file.rows if not sections or row["section"] in sections])

    gold, *files = map(read, [truth, *results])
    if not gold.rows:
        raise InputError(f"{truth.source}: no row has an entity{' in these sections' if sections else ''}")
    if not scoring.encoders:
        logger.warning(
            "With no --encoder, texts are compared by their shared words. Published scores use two encoders."
        )
    encoders = list(scoring.encoders) or [similarity.DEFAULT]
    measure = similarity.open_similarity(encoders, settings)
    truth_name, *names = short_names([truth, *results])
    scores = [
        ResultScores(name, lunguagescore=score_file(gold, file, measure, as_package=scoring.as_package))
        for name, file in zip(names, files, strict=True)
    ]
    return Evaluation(
        "lunguage", truth_name, len(gold.studies), scores, collected_warnings(), encoders, scoring.as_package
    )


def score_file(
    truth: RowFile, result: RowFile, similarity: Similarity, *, as_package: bool
) -> dict[str, LunguageScore]:
    """The single score, and the sequential one if both files have timelines."""
    if not truth.studies & result.studies:
        raise InputError(f"{result.source}: none of its values of 'study_id' is in {truth.source}")
    gold, predicted = _by("study_id", truth.rows), _by("study_id", result.rows)
    scores = {"single": score_units(gold, predicted, similarity, sequential=False, as_package=as_package)}
    lacking = [f"{own.source} has no {name}" for own in (truth, result) for name in TIMELINE_NEEDS if not own.has(name)]
    if lacking:
        if truth.has("entity_group"):
            logger.warning(f"There is no sequential score, as {lacking[0]}.")
        return scores
    # Only some of the published patients have timeline labels.
    gold_rows, rows = ([row for row in own.rows if row["entity_group"]] for own in (truth, result))
    if not as_package:
        # The truth may count its studies from another number, or cover fewer of them.
        sequences = {row["study_id"]: row["sequence"] for row in gold_rows}
        patients = {row["subject_id"] for row in gold_rows}
        rows = [
            row | {"sequence": sequences.get(row["study_id"], ""), "entity_group": row["entity_group"] or row["ent"]}
            for row in result.rows
            if row["study_id"] in truth.studies or row["subject_id"] not in patients
        ]
        for own in (truth, result):
            if not own.has("temporal_group"):
                logger.warning(f"{own.source} has no temporal groups, so all its rows count as episode 1.")
    gold, predicted = (
        _by("subject_id", (row | {"temporal_group": row["temporal_group"] or "1"} for row in side))
        for side in (gold_rows, rows)
    )
    return scores | {"sequential": score_units(gold, predicted, similarity, sequential=True, as_package=as_package)}


def _by(column: str, rows: Iterable[Row]) -> dict[str, list[Row]]:
    units: dict[str, list[Row]] = {}
    for row in rows:
        units.setdefault(row[column], []).append(row)
    return units

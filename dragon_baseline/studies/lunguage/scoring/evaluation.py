"""Choose the rows and the units of both kinds of LUNGUAGESCORE."""

from collections.abc import Sequence

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings
from dragon_baseline.studies.lunguage.files import RowFile, read_rows, section_name
from dragon_baseline.studies.lunguage.rows import SECTION_WORDS, rows_by
from dragon_baseline.studies.lunguage.scoring import similarity
from dragon_baseline.studies.lunguage.scoring.score import LunguageScore, compared_texts, score_units
from dragon_baseline.studies.lunguage.scoring.similarity import Similarity
from dragon_baseline.tables.table import Table

TIMELINE_NEEDS = ("subject_id", "sequence", "entity_group")


def score_files(
    tables: Sequence[Table], encoders: Sequence[str], sections: Sequence[str], settings: Settings, *, as_package: bool
) -> tuple[int, list[dict[str, LunguageScore]]]:
    """The number of studies in the truth, which is the first table, and the scores of each other table."""
    wanted = set(map(section_name, sections))
    if not wanted <= SECTION_WORDS.keys():
        raise InputError(f"--sections takes some of {', '.join(SECTION_WORDS)}")
    gold, *files = (read_rows(table, wanted, as_package=as_package) for table in tables)
    if not gold.rows:
        raise InputError(f"{gold.source}: no row has an entity{' in these sections' if sections else ''}")
    if not encoders:
        logger.warning(
            "With no --encoder, texts are compared by their shared words. Published scores use two encoders."
        )
    if strangers := [file.source for file in files if not gold.studies & file.studies]:
        raise InputError(f"{strangers[0]}: none of its values of 'study_id' is in {gold.source}")
    encoders = list(encoders) or [similarity.DEFAULT]
    rows = gold.rows + [row for file in files for row in file.rows]
    measure = similarity.open_similarity(encoders, settings, {text for row in rows for text in compared_texts(row)})
    return len(gold.studies), [_score_file(gold, file, measure, as_package) for file in files]


def _score_file(truth: RowFile, result: RowFile, similarity: Similarity, as_package: bool) -> dict[str, LunguageScore]:
    """The single score, and the sequential one if both files have timelines."""
    gold, predicted = rows_by("study_id", truth.rows), rows_by("study_id", result.rows)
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
        rows_by("subject_id", (row | {"temporal_group": row["temporal_group"] or "1"} for row in side))
        for side in (gold_rows, rows)
    )
    return scores | {"sequential": score_units(gold, predicted, similarity, sequential=True, as_package=as_package)}

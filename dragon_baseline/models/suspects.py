"""Labels that are probably wrong: those that a model which never saw them contradicts most surely."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dragon_baseline.drafts import claim_free_name
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.records import Record
from dragon_baseline.models.confidence import Prediction, decide
from dragon_baseline.models.evidence import find_evidence, with_support
from dragon_baseline.models.folds import Folds
from dragon_baseline.models.sparse_folds import FoldModel
from dragon_baseline.models.tested import Tested
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.scoring.pairs import Compared
from dragon_baseline.tables.writing import Cell, write_rows
from dragon_baseline.text.entities import Words
from dragon_baseline.text.places import Place

SUSPECTS_ENDING = ".suspects.csv"
MOST_WITH_EVIDENCE = 200


class Suspect(NamedTuple):
    record: Record
    column: str
    label: Cell
    answer: Cell
    confidence: float
    evidence: Place | None = None

    @property
    def quote(self) -> str | None:
        return self.evidence and self.evidence.quote(self.record.cells)


def find_suspects(tested: Tested, folds: Folds, sparse: Sequence[FoldModel], clock: Clock) -> list[Suspect]:
    """The surest first. The first of them get evidence, from the sparse model of their fold, while time lasts."""
    wrong = [(slot, check) for slot, checks in enumerate(tested.checks) for check in checks if not check.is_right]
    wrong.sort(key=lambda pair: -pair[1].prediction.confidence)
    models = {record.case.uid: model for fold, model in zip(folds.each, sparse, strict=False) for record in fold.test}
    suspects = []
    for slot, (report, truth, (value, confidence, _), _) in wrong:
        record = tested.records[report]
        if tested.labels.kind is Kind.ENTITIES:
            span = Words.of(record.cells[0]).to_characters(value)
            place = Place(0, span.start, span.stop)
            suspects.append(Suspect(record, tested.labels.columns[0], "not marked", span.type, confidence, place))
            continue
        own, evidence = tested.labels.slots[slot], None
        if value is not None and record.case.uid in models and len(suspects) < MOST_WITH_EVIDENCE and clock.left > 0:
            evidence = _evidence(models[record.case.uid], folds, record, slot, Prediction(value, confidence))
        label, answer = (NOT_STATED if one is None else own.spell(one) for one in (truth, value))
        suspects.append(Suspect(record, own.name, label, answer, confidence, evidence))
    return suspects


def contradicted(compared: Compared, records: Mapping[int, Record]) -> list[Suspect]:
    """Of a date or rows."""
    return [
        Suspect(
            records[row],
            compared.name,
            NOT_STATED if truth is None else truth,
            NOT_STATED if answer.value is None else answer.value,
            answer.confidence or 0.0,
            answer.place,
        )
        for row, (truth, answer, *_) in compared.pairs.items()
        if not compared.field.agree(truth, answer.value)
    ]


def _evidence(model: FoldModel, folds: Folds, record: Record, slot: int, answer: Prediction) -> Place | None:
    ensemble, cases = model.ensemble, [record.case]
    probabilities = ensemble.predict_proba(cases)
    answers = decide(ensemble.target, probabilities, cases)
    answers[0][slot] = answer
    supported = with_support(ensemble.target, probabilities, answers)
    return find_evidence(ensemble, folds.label_set.labelled.texts, [record.cells], supported, [(0, slot)]).get(
        (0, slot)
    )


def write_suspects(model: Path, suspects: Sequence[Suspect]) -> Path:
    """Beside the model, since people pass models on, and this file quotes reports."""
    columns = ["row", "id", "column", "label", "answer", "confidence", "evidence"]
    rows = (
        [
            int(one.record.case.uid),
            one.record.id,
            one.column,
            one.label,
            one.answer,
            round(one.confidence, 4),
            one.quote,
        ]
        for one in suspects
    )
    write_rows(path := claim_free_name(model.with_name(model.name + SUSPECTS_ENDING)), columns, rows)
    return path

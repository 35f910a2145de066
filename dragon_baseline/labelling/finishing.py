"""The last step: train the full model with `fit`, answer every report, and write the sheet."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dragon_baseline.files import write_json
from dragon_baseline.labelling.learner import Guess, QuickModel
from dragon_baseline.labelling.scores import FieldScore, score_field
from dragon_baseline.labelling.sheet import write_sheet
from dragon_baseline.labelling.study import Step, Study, join_text
from dragon_baseline.labelling.trainer import Trainer, scored_labels, training_labels
from dragon_baseline.labelling.values import Value, spell
from dragon_baseline.labelling.words import Batch
from dragon_baseline.log import collect_warnings, collected_warnings, log_progress, logger
from dragon_baseline.models.fitting import fit_schema
from dragon_baseline.models.predicting import answer_rows
from dragon_baseline.settings import Settings
from dragon_baseline.tables.patients import NO_GROUP
from dragon_baseline.tables.picked import PICKED_AS, TARGETED
from dragon_baseline.tables.schema import FieldType, Schema
from dragon_baseline.tables.table import Row, Table

MODEL_FOLDER, RESULT_FILE, SHEET_NAME = "model", "finished.json", "labels"
PATIENT = "the study's patient"  # a column's name that no field will have
CHUNK = 500  # reports

Guesses = dict[int, dict[str, Guess]]  # by report and field


class FieldResult(BaseModel):
    answered_by: Literal["full", "quick"] | None  # None where the labels were too few for either model
    full: FieldScore | None
    quick: FieldScore | None


class Finished(BaseModel):
    format_version: Literal[1] = 1
    time: str
    last_answer: int
    last_schema: int
    sheet: str
    fields: dict[str, FieldResult]
    warnings: list[str]


def read_finished(folder: Path) -> Finished | None:
    path = folder / RESULT_FILE
    return Finished.model_validate_json(path.read_bytes()) if path.is_file() else None


def finish_and_send(connection: Connection, folder: Path, settings: Settings) -> None:
    connection.send(finish(Study(folder), settings))


@collect_warnings()
def finish(study: Study, settings: Settings) -> Finished:
    """Neither model trains on a test report, so both are scored on those. The better one answers each field."""
    quick = {name: model for name, model in Trainer(study).advise().models.items() if model.classifier}
    assert study.schema
    fields = study.schema.fields
    full = _FullModel(study, study.schema, settings)

    truth = {name: scored_labels(study, name) for name in fields}
    tested = sorted(set().union(*truth.values()))
    full_on_test = dict(zip(tested, full.guess(tested), strict=True))
    quick_on_test = _quick_guesses(study, quick, tested)

    def score(name: str, guesses: Guesses) -> FieldScore:
        answered = [report for report in truth[name] if name in guesses[report]]
        wanted, given = [truth[name][r] for r in answered], [guesses[r][name].value for r in answered]
        return score_field(fields[name].type, wanted, given)

    results = {}
    for name in fields:
        of_full = score(name, full_on_test) if name in full.fields else None
        of_quick = score(name, quick_on_test) if name in quick else None
        results[name] = FieldResult(answered_by=_better(of_full, of_quick), full=of_full, quick=of_quick)
        if results[name].answered_by is None:
            logger.warning(f"The field {name!r} has too few labels to learn from, so its other cells stay empty.")

    by_full = [name for name, result in results.items() if result.answered_by == "full"]
    by_quick = {name: quick[name] for name, result in results.items() if result.answered_by == "quick"}
    complete = {report for report, answer in study.answers.items() if fields.keys() <= answer.values.keys()}
    wanted = [report for report in range(1, study.about.reports + 1) if report not in complete]
    guesses: Guesses = {}
    from_full = full.guess(wanted)
    for start in range(0, len(wanted), CHUNK):
        log_progress(f"Answering {len(wanted):,} reports", start / len(wanted))
        chunk = wanted[start : start + CHUNK]
        guesses |= _quick_guesses(study, by_quick, chunk)
        for report, own in zip(chunk, from_full if by_full else (), strict=False):
            guesses[report] |= {name: own[name] for name in by_full if name in own}
    finished = Finished(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        last_answer=study.last_answer,
        last_schema=study.last_schema,
        sheet=write_sheet(study, study.folder / SHEET_NAME, guesses).name,
        fields=results,
        warnings=collected_warnings(),
    )
    write_json(study.folder / RESULT_FILE, finished.model_dump(mode="json"), indent=1)
    return finished


class _FullModel:
    """Making one trains it, and saves it in the study."""

    def __init__(self, study: Study, schema: Schema, settings: Settings) -> None:
        self._study, self._schema, self._settings = study, schema, settings
        # Offsets count in one text, so a model with phrases reads the text columns joined.
        self._is_joined = bool(schema.named(FieldType.PHRASES))
        text = [" + ".join(study.text_columns)] if self._is_joined else study.text_columns
        train, test = (self._table(text, labels) for labels in (training_labels, scored_labels))
        fitted = fit_schema(
            train,
            study.folder / MODEL_FOLDER,
            settings,
            text=text,
            schema=schema,
            group=NO_GROUP if study.about.group_at is None else PATIENT,
            overwrite=True,
            test=test if any(scored_labels(study, name) for name in schema.fields) else None,
        )
        self.fields = fitted.description.columns

    def guess(self, reports: Sequence[int]) -> Iterator[dict[str, Guess]]:
        for found in answer_rows(self._study.folder / MODEL_FOLDER, self._settings, map(self._text_cells, reports)):
            yield {name: Guess(_value(self._schema, name, one.answer), one.confidence) for name, one in found.items()}

    def _table(self, text: Sequence[str], labels_of: Callable[[Study, str], dict[int, Value]]) -> Table:
        study, group_at = self._study, self._study.about.group_at
        labels, rows = {name: labels_of(study, name) for name in self._schema.fields}, []
        for report in sorted(set().union(*labels.values())):
            number, own = study.first_row(report)
            cells = [_cell(given[report], name) if report in given else "" for name, given in labels.items()]
            is_usual = report in study.test_reports or study.history(report)[0].step is Step.TABLE
            about = ["" if group_at is None else own[group_at], "" if is_usual else TARGETED]
            rows.append(Row(number, [*self._text_cells(report), *cells, *about]))
        return Table("The study", [*text, *labels, PATIENT, PICKED_AS], lambda: rows)

    def _text_cells(self, report: int) -> list[str]:
        cells = self._study.text_cells(report)
        return [join_text(cells)] if self._is_joined else cells


def _better(full: FieldScore | None, quick: FieldScore | None) -> Literal["full", "quick"] | None:
    """With few labels the quick model is often better, as the fields' own words give it a start."""
    if full is None or quick is None:
        return "full" if full else "quick" if quick else None
    return "quick" if quick.estimate and full.estimate and quick.estimate.value > full.estimate.value else "full"


def _quick_guesses(study: Study, models: Mapping[str, QuickModel], reports: Sequence[int]) -> Guesses:
    batch = Batch.of([study.report(report).text for report in reports] if models else [])
    by_field = {name: model.guess(batch) for name, model in models.items()}
    return {report: {name: own[at] for name, own in by_field.items()} for at, report in enumerate(reports)}


def _cell(value: Value, name: str) -> str:
    return json.dumps([[*span, name] for span in value]) if isinstance(value, list) else str(spell(value, ""))


def _value(schema: Schema, name: str, answer: str | float | None) -> Value:
    field = schema.fields[name]
    match field.type:
        case FieldType.YES_NO:
            return answer == "yes"
        case FieldType.CHOICE:
            return answer if answer in field.choices else None
        case FieldType.PHRASES:
            return sorted([start, end] for start, end, _ in json.loads(str(answer)))
    return answer

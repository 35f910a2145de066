"""The last step: train the model with `fit`, answer every report, and write the sheet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.applying import Applied, write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.answers.long_table import long_tables
from dragon_baseline.answers.patients import PatientTable
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.errors import InputError
from dragon_baseline.fields.schema import Schema
from dragon_baseline.files import write_json
from dragon_baseline.labelling.full_model import FullModel, find_problem, train_full_model
from dragon_baseline.labelling.holding_out import training_labels
from dragon_baseline.labelling.scores import FieldScore
from dragon_baseline.labelling.sheet import SHEET_NAME, SheetTable, StudySource, open_archive, sheet_path
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.labelling.verdicts import FEWEST_FOUND
from dragon_baseline.log import collect_warnings, collected_warnings
from dragon_baseline.settings import Settings
from dragon_baseline.task.files import read_json

RESULT_FILE = "finished.json"
TRAINED_FILE = ".trained.json"  # until the sheet is written, so that an interrupted Finish need not train again


@dataclass(frozen=True)
class FinishOptions:
    settings: Settings
    result: ResultOptions = field(default_factory=ResultOptions)
    write_page: Callable[[Applied], None] | None = None


class FieldResult(BaseModel):
    score: FieldScore | None = None  # None too if the test reports had too little to find
    problem: str = ""  # why no model answers it

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """That had two models, and named the one that answered."""
        if "answered_by" not in stored:
            return stored
        return (
            {"score": stored[stored["answered_by"]]} if stored["answered_by"] else {"problem": "It had too few labels."}
        )


class Finished(BaseModel):
    format_version: Literal[1, 2] = 2
    time: str
    last_answer: int
    last_schema: int
    sheet: str
    long_tables: list[str] = []
    fields: dict[str, FieldResult]
    warnings: list[str]


class Training(BaseModel):
    format_version: Literal[2] = 2
    basis: str  # the answers, fields and settings that it was for
    fields: dict[str, FieldResult]
    warnings: list[str]


def read_finished(folder: Path) -> Finished | None:
    path = folder / RESULT_FILE
    return Finished.model_validate_json(path.read_bytes()) if path.is_file() else None


def finish_and_send(connection: Connection, folder: Path, options: FinishOptions) -> None:
    connection.send(finish(Study(folder), options))


@collect_warnings()
def finish(study: Study, options: FinishOptions) -> Finished:
    """There is always a sheet. A field that has no model has only what people answered."""
    assert study.schema
    folder, asked = study.folder, options.result
    if asked.per:  # what cannot be made is refused before the training
        PatientTable(StudySource(study), open_archive(study, asked))
    basis = f"{study.last_answer}, {study.last_schema}, {options.settings.model_dump_json()}"
    if any(field.has_dates for field in study.schema.fields.values()):
        basis += f", {asked.date}, {asked.date_order}"
    if (path := folder / TRAINED_FILE).is_file() and (stored := read_json(path))["basis"] == basis:
        training = Training.model_validate(stored)
    else:
        path.unlink(missing_ok=True)
        fields = _train(study, study.schema, options.settings, asked)
        training = Training(basis=basis, fields=fields, warnings=collected_warnings())
        write_json(path, training.model_dump(mode="json"))
    model = None if all(own.problem for own in training.fields.values()) else FullModel(study, options.settings, asked)

    def guess(reports: Sequence[int]) -> list[dict[str, Answer]]:
        return model.answer(reports, evidence=True) if model else [{} for _ in reports]

    source, sheet = StudySource(study, guess, [basis, model and model.name]), sheet_path(study, folder / SHEET_NAME)
    others: dict[Path, ResultTable] = (
        {sheet_path(study, folder / "patients"): PatientTable(source, open_archive(study, asked))} if asked.per else {}
    )
    table = SheetTable(source, open_archive(study, ResultOptions(asked.review)))
    things = long_tables(folder / SHEET_NAME, source, open_archive(study, asked))
    things = {sheet_path(study, stem): own for stem, own in things.items()}
    applied = write_result(sheet, table, others | things)
    if options.write_page:
        options.write_page(applied)
    finished = Finished(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        last_answer=study.last_answer,
        last_schema=study.last_schema,
        sheet=sheet.name,
        long_tables=[path.name for path in things],
        fields=training.fields,
        warnings=list(dict.fromkeys(training.warnings + collected_warnings())),
    )
    write_json(folder / RESULT_FILE, finished.model_dump(mode="json"), indent=1)
    path.unlink()
    return finished


def _train(study: Study, schema: Schema, settings: Settings, asked: ResultOptions) -> dict[str, FieldResult]:
    trainer = Trainer(study)
    quick = trainer.advise().models
    problems = {
        name: find_problem(own, [*training_labels(study, name).values()]) for name, own in schema.fields.items()
    }
    results = {name: FieldResult(problem=problem) for name, problem in problems.items()}
    if not (learnable := {name: own for name, own in schema.fields.items() if not problems[name]}):
        return results
    try:
        train_full_model(study, schema.model_copy(update={"fields": learnable, "examples": []}), settings, asked)
    except InputError as error:
        return results | dict.fromkeys(learnable, FieldResult(problem=f"The training failed: {error}"))
    model = FullModel(study, settings, asked)
    tested = [report for report in study.test_reports if report in study.answers]
    answers = dict(zip(tested, model.answer(tested), strict=True))
    for name in learnable:
        # The strata are those that the test reports were drawn by.
        scorer, reports = trainer.scorer(name, trainer.expected(name, quick[name]))
        guesses = [answers[report].get(name, Answer(schema.fields[name].nothing)).value for report in reports]
        score = scorer.score(guesses)
        results[name] = FieldResult(score=score if score.found >= FEWEST_FOUND else None)
    return results

"""The last step: train the full model with `fit`, answer every report, and write the sheet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.applying import Applied, write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.answers.patients import PatientTable
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.fields.field import Value
from dragon_baseline.files import write_json
from dragon_baseline.labelling.full_model import FullModel, train_full_model
from dragon_baseline.labelling.learner import SURE, QuickModel
from dragon_baseline.labelling.scores import FieldScore
from dragon_baseline.labelling.sheet import SHEET_NAME, SheetTable, StudySource, open_archive, sheet_path
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Trainer, score_guesses, scored_labels, training_labels
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.settings import Settings

RESULT_FILE = "finished.json"
TRAINED_FILE = ".trained.json"  # until the sheet is written, so that an interrupted Finish need not train again


@dataclass(frozen=True)
class FinishOptions:
    settings: Settings
    result: ResultOptions = field(default_factory=ResultOptions)
    write_page: Callable[[Applied], None] | None = None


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


class Training(BaseModel):
    format_version: Literal[1] = 1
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
    trainer, folder, asked = Trainer(study), study.folder, options.result
    quick = {name: model for name, model in trainer.advise().models.items() if model.classifier}
    if asked.per:  # what cannot be made is refused before the training
        PatientTable(StudySource(study), open_archive(study, asked))
    basis = f"{study.last_answer} {study.last_schema} {options.settings.model_dump_json()}"
    path = folder / TRAINED_FILE
    if not path.is_file() or (training := Training.model_validate_json(path.read_bytes())).basis != basis:
        path.unlink(missing_ok=True)
        training = Training(basis=basis, fields=_train(trainer, quick, options.settings), warnings=collected_warnings())
        write_json(path, training.model_dump(mode="json"))
    full = FullModel(study, options.settings)
    by_full = {name for name, own in training.fields.items() if own.answered_by == "full"}
    by_quick = {name: quick[name] for name, own in training.fields.items() if own.answered_by == "quick"}

    def guess(reports: Sequence[int]) -> list[dict[str, Answer]]:
        answers = _quick_answers(study, by_quick, reports)
        for own, others in zip(answers, full.answer(reports, evidence=True) if by_full else (), strict=False):
            own |= {name: others[name] for name in by_full & others.keys()}
        return answers

    source, sheet = StudySource(study, guess, [basis, full.name]), sheet_path(study, folder / SHEET_NAME)
    others: dict[Path, ResultTable] = (
        {sheet_path(study, folder / "patients"): PatientTable(source, open_archive(study, asked))} if asked.per else {}
    )
    table = SheetTable(source, open_archive(study, ResultOptions(asked.review)))
    applied = write_result(sheet, table, others)
    if options.write_page:
        options.write_page(applied)
    finished = Finished(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        last_answer=study.last_answer,
        last_schema=study.last_schema,
        sheet=sheet.name,
        fields=training.fields,
        warnings=list(dict.fromkeys(training.warnings + collected_warnings())),
    )
    write_json(folder / RESULT_FILE, finished.model_dump(mode="json"), indent=1)
    path.unlink()
    return finished


def _train(trainer: Trainer, quick: Mapping[str, QuickModel], settings: Settings) -> dict[str, FieldResult]:
    """The other labels choose between the two models, so that the test reports only measure them."""
    study, results = trainer.study, {}
    cross_fitted = train_full_model(study, settings)
    full = FullModel(study, settings)
    tested = [report for report in study.test_reports if report in study.answers]
    of_full, of_quick = (
        dict(zip(tested, own, strict=True)) for own in (full.answer(tested), _quick_answers(study, quick, tested))
    )

    def score(name: str, truth: Mapping[int, Value], guesses: Mapping[int, Value]) -> FieldScore:
        answered = {report: value for report, value in truth.items() if report in guesses}
        return score_guesses(study, name, answered, map(guesses.get, answered))

    def on_test(name: str, answers: Mapping[int, Mapping[str, Answer]]) -> FieldScore:
        return score(
            name, scored_labels(study, name), {r: own[name].value for r, own in answers.items() if name in own}
        )

    for name in study.schema.fields if study.schema else ():
        result = results[name] = FieldResult(
            answered_by="full" if name in cross_fitted else "quick" if name in quick else None,
            full=on_test(name, of_full) if name in cross_fitted else None,
            quick=on_test(name, of_quick) if name in quick else None,
        )
        if result.full and result.quick:
            # With few labels the quick model is often better, as the fields' own words give it a start.
            guesses = {report: guess.value for report, guess in trainer.cross_fit(name, quick[name]).items()}
            truth = {
                r: own for r, own in training_labels(study, name).items() if r in guesses and r in cross_fitted[name]
            }
            one, other = (score(name, truth, own).estimate for own in (guesses, cross_fitted[name]))
            result.answered_by = "quick" if one and other and one.value > other.value else "full"
        elif result.answered_by is None:
            logger.warning(f"The field {name!r} has too few labels to learn from, so its other cells stay empty.")
    return results


def _quick_answers(study: Study, models: Mapping[str, QuickModel], reports: Sequence[int]) -> list[dict[str, Answer]]:
    texts = [study.report(report).text for report in reports]
    batch, answers = Batch.of(texts if models else []), [dict[str, Answer]() for _ in reports]
    for name, model in models.items():
        for text, (value, confidence), own in zip(texts, model.guess(batch), answers, strict=True):
            evidence = text[slice(*passage)] if (passage := model.passage(text, value)) else ""
            own[name] = Answer(value, round(confidence, 4), evidence, needs_review=confidence < SURE)
    return answers

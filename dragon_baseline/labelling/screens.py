"""What each screen of the page shows, apart from the report that is being labelled."""

from collections import Counter
from typing import Any

from dragon_baseline.fields.field import is_empty
from dragon_baseline.labelling.checking import agreements, differences
from dragon_baseline.labelling.columns import suggest_fields
from dragon_baseline.labelling.listing import PAGE, make_entry
from dragon_baseline.labelling.study import Step
from dragon_baseline.labelling.trainer import training_labels
from dragon_baseline.labelling.values import show
from dragon_baseline.labelling.workspace import Workspace


def summary(workspace: Workspace) -> dict[str, Any]:
    """Every screen has this."""
    study, about = workspace.study, workspace.study.about
    return {
        "name": study.folder.resolve().name,
        "rows": about.rows,
        "reports": about.reports,
        "labelled": sum(bool(answer.values) and not answer.skipped for answer in study.answers.values()),
        "version": study.last_schema,
        "schema": study.schema and study.schema.model_dump(mode="json"),
        # A browser would put fields that are named by a number first.
        "order": list(study.schema.fields) if study.schema else [],
        "kinds": [field.kind for field in study.schema.fields.values()] if study.schema else [],
        "is_learning": workspace.is_learning,
        "trainer_error": workspace.trainer_error,
        "usual_reader": workspace.reader,
    }


def fields(workspace: Workspace) -> dict[str, Any]:
    study = workspace.study
    return {
        "answers": Counter(name for answer in study.answers.values() for name in answer.values),
        "columns": [(name, field.model_dump(mode="json")) for name, field in suggest_fields(study)],
        "sample": study.report(study.shuffled[-1]).text[:1500],
    }


def progress(workspace: Workspace) -> dict[str, Any]:
    study, review = workspace.study, workspace.loop.review
    curves = review.curves if review.schema == study.last_schema else {}
    tests = [study.answers[report] for report in study.test_reports if study.is_done(report)]
    by_field = []
    for name in workspace.loop.schema.fields:
        values = training_labels(study, name).values()
        found = sum(not is_empty(value) for value in values)
        by_field.append({"name": name, "labels": len(values), "found": found, "curve": curves.get(name, [])})
    return {
        "fields": by_field,
        "tests_left": len(study.test_reports) - len(tests),
        "tests_unanswered": sum(not workspace.loop.schema.fields.keys() <= answer.values.keys() for answer in tests),
    }


def check(workspace: Workspace) -> dict[str, Any]:
    study, review, own_fields = workspace.study, workspace.loop.review, workspace.loop.schema.fields
    doubts: dict[int, list] = {}
    for report, name, label, guess in review.doubts if review.schema == study.last_schema else []:
        answer = study.answers[report]
        is_open = answer.step not in (Step.CHECK, Step.SETTLE) and answer.values.get(name) == label
        if is_open and (report in doubts or len(doubts) < PAGE):
            text = study.report(report).text
            doubts.setdefault(report, []).append(
                (name, *(show(own_fields[name], own, text) for own in (label, guess.value)), guess.value)
            )
    unsure = [report for report, answer in study.answers.items() if answer.unsure]
    differing = differences(study, own_fields)
    return {
        "doubts": [{"entry": make_entry(study, study.report(report)), "fields": own} for report, own in doubts.items()],
        "unsure": [make_entry(study, study.report(report)) for report in unsure[:PAGE]],
        "unsure_count": len(unsure),
        "second_readings": sum(bool(answer.values) for answer in study.second_answers.values()),
        "agreement": [(name, own._asdict()) for name, own in agreements(study, own_fields).items()],
        "differences": [
            {
                "entry": make_entry(study, report),
                "second": second,
                "fields": [
                    (n, *(show(own_fields[n], own.values[n], report.text) for own in (first, second))) for n in names
                ],
            }
            for first, second, names in differing[:PAGE]
            for report in [study.report(first.report)]
        ],
        "differences_count": len(differing),
    }


def finish(workspace: Workspace) -> dict[str, Any]:
    study, result = workspace.study, workspace.finishing.result
    return {
        "finishing": workspace.finishing,
        "is_outdated": bool(
            result and (result.last_answer, result.last_schema) != (study.last_answer, study.last_schema)
        ),
        "folder": str(study.folder.resolve()),
        "time_limit": workspace.finish_options.settings.time_limit,
    }

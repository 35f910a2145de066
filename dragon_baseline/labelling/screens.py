"""What each screen of the page shows, apart from the report that is being labelled."""

import json
from collections import Counter
from typing import Any, NamedTuple

from dragon_baseline.fields.field import is_empty
from dragon_baseline.labelling.checking import agreements, differences
from dragon_baseline.labelling.columns import suggest_fields
from dragon_baseline.labelling.holding_out import held_out, scored_labels, training_labels
from dragon_baseline.labelling.listing import PAGE, Entry, make_entry
from dragon_baseline.labelling.readings import Step
from dragon_baseline.labelling.study import FIELDS_DRAFT
from dragon_baseline.labelling.values import show
from dragon_baseline.labelling.workspace import Workspace


class Viewer(NamedTuple):
    reader: str
    reveal: bool = False  # the reader wants to see others' answers, and gives up reading those reports blind


def summary(workspace: Workspace, _: Viewer | None = None) -> dict[str, Any]:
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
        "readers": list(dict.fromkeys(filter(None, [workspace.reader, *study.readers]))),
    }


def fields(workspace: Workspace, viewer: Viewer) -> dict[str, Any]:
    study = workspace.study
    given = [pair for own in (*study.answers.values(), *study.second_answers.values()) for pair in own.values.items()]
    return {
        "answers": Counter(name for name, _ in given),
        "chosen": [(*pair, count) for pair, count in Counter(own for own in given if isinstance(own[1], str)).items()],
        "columns": [(name, field.model_dump(mode="json")) for name, field in suggest_fields(study)],
        "sample": study.report(study.shuffled[-1]).text[:1500],
        "draft": json.loads(study.drafts(viewer.reader).get(FIELDS_DRAFT, "null")),
    }


def progress(workspace: Workspace, _: Viewer) -> dict[str, Any]:
    study, review = workspace.study, workspace.loop.review
    found = review.progress if review.schema == study.last_schema else {}
    by_field = []
    for name in workspace.loop.schema.fields:
        values, scored = training_labels(study, name).values(), scored_labels(study, name)
        answers = {report: study.answers[report] for report in held_out(study, name) if report in study.answers}
        by_field.append(
            {
                "name": name,
                "labels": len(values),
                "found": sum(not is_empty(value) for value in values),
                "curve": found[name].curve if name in found else [],
                "verdict": found[name].verdict._asdict() if name in found else None,
                "not_drawn": sum(name in own.values and report not in scored for report, own in answers.items()),
                "skipped": sum((own.skipped or own.unsure) and name not in own.values for own in answers.values()),
                "unsure": sum(
                    own.unsure and name in own.values and r not in answers for r, own in study.answers.items()
                ),
            }
        )
    return {"fields": by_field, "tests_left": sum(not study.is_done(report) for report in study.test_reports)}


def check(workspace: Workspace, viewer: Viewer) -> dict[str, Any]:
    study, review, own_fields = workspace.study, workspace.loop.review, workspace.loop.schema.fields
    doubts: dict[int, list] = {}
    for report, name, label, guess in review.doubts if review.schema == study.last_schema else []:
        answer = study.answers[report]
        is_open = answer.step not in (Step.CHECK, Step.SETTLE) and answer.values.get(name) == label
        if is_open and (report in doubts or len(doubts) < PAGE):
            text = study.report(report).text
            doubts.setdefault(report, []).append(
                (name, *(show(own_fields[name], own, text) for own in (label, guess.value)))
            )
    unsure = [report for report, answer in study.answers.items() if answer.unsure]
    if viewer.reveal:
        study.mark_seen(viewer.reader, [*doubts, *unsure[:PAGE]])
    differing = differences(study, own_fields)

    def entry(report: int) -> Entry:
        return make_entry(study, viewer.reader, study.report(report))

    return {
        "doubts": [
            {"entry": (one := entry(report)), "fields": own if one.answer else []} for report, own in doubts.items()
        ],
        "unsure": list(map(entry, unsure[:PAGE])),
        "unsure_count": len(unsure),
        "second_readings": sum(bool(answer.values) for answer in study.second_answers.values()),
        "agreement": [(name, own._asdict()) for name, own in agreements(study, own_fields).items()],
        "differences": [
            {
                "entry": entry(first.report),
                "second": second,
                "fields": [
                    (
                        name,
                        first.credits[name].reader,
                        *(show(own_fields[name], own.values[name], text) for own in (first, second)),
                    )
                    for name in names
                ],
            }
            for first, second, names in differing[:PAGE]
            for text in [study.report(first.report).text]
        ],
        "differences_count": len(differing),
    }


def finish(workspace: Workspace, _: Viewer) -> dict[str, Any]:
    study, result = workspace.study, workspace.finishing.result
    return {
        "finishing": workspace.finishing,
        "is_outdated": bool(
            result and (result.last_answer, result.last_schema) != (study.last_answer, study.last_schema)
        ),
        "folder": str(study.folder.resolve()),
        "time_limit": workspace.finish_options.settings.time_limit,
    }

"""The page of `dragon validate`: the figures for the whole table, and then with the subgroups side by side."""

from pathlib import Path

from dragon_baseline.models.validating import Validation
from dragon_baseline.pages.page import write_page
from dragon_baseline.scoring.summary import figure_topics, model_labelled, paper_table, subgroup_topics


def write_validation_page(path: Path, validation: Validation) -> None:
    write_page(
        path,
        "validation.html",
        validation=validation,
        warnings=[*model_labelled(validation.model_labelled), *validation.warnings],
        overall=figure_topics(validation.overall.labels, validation.overall.whole_reports),
        paper=paper_table(validation.overall, validation.subgroups),
        subgroups=list(subgroup_topics(validation.subgroups)),
    )

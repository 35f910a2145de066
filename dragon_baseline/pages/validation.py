"""The page of `dragon validate`: the figures for the whole table, and then with the subgroups side by side."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dragon_baseline.models import summary
from dragon_baseline.models.figures import LabelFigures
from dragon_baseline.models.summary import Topic
from dragon_baseline.models.validating import Subgroup, Validation
from dragon_baseline.pages.page import write_page


def write_validation_page(path: Path, validation: Validation) -> None:
    write_page(
        path,
        "validation.html",
        validation=validation,
        warnings=[*summary.model_labelled(validation.model_labelled), *validation.warnings],
        overall=summary.figure_topics(validation.overall.labels, validation.overall.whole_reports),
        subgroups=list(subgroup_topics(validation.subgroups)),
    )


def subgroup_topics(subgroups: Sequence[Subgroup]) -> Iterator[Topic]:
    """For each column of `--by`, tables in which the subgroups of one label follow each other."""
    tables: list[Callable[[Sequence[LabelFigures]], Topic]] = [summary.scores, summary.rates, summary.calibration]
    for column in dict.fromkeys(str(subgroup.column) for subgroup in subgroups):
        own = [(one.value or "(empty)", label) for one in subgroups if one.column == column for label in one.labels]
        names = list(dict.fromkeys(label.name for _, label in own))
        own.sort(key=lambda pair: names.index(pair[1].name))
        for table in tables:
            title, _, (first, *header), _ = table([])
            if rows := [[row[0], value, *row[1:]] for value, label in own for row in table([label]).rows]:
                yield Topic(f"By {column}: {title[0].lower()}{title[1:]}", [], [first, column, *header], rows)

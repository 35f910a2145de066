"""The figures of all fields of a table, as a whole and by subgroup."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.scoring.figures import LabelFigures, measure
from dragon_baseline.scoring.pairs import Compared
from dragon_baseline.scoring.scores import allow_for_folds, proportion, usual_scoring
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table

MOST_SUBGROUPS = 50


class WholeReports(BaseModel):
    """Where a report has several yes or no labels, most of them no, the share of right answers flatters a model."""

    all_right: Estimate | None  # of the reports
    with_several: int  # reports with two or more findings
    all_found: Estimate | None  # of those


class Subgroup(BaseModel):
    column: str | None = None  # None for the whole table
    value: str | None = None
    reports: int
    labels: list[LabelFigures]
    whole_reports: list[WholeReports]


def measure_table(compared: Sequence[Compared], table: Table, by: Sequence[str]) -> tuple[Subgroup, list[Subgroup]]:
    # A subgroup is scored as the whole is, or its figures would not compare.
    compared = [own._replace(scoring=own.scoring or usual_scoring(own.field, own.pairs.values())) for own in compared]

    def figures(fields: Sequence[Compared], column: str | None = None, value: str | None = None) -> Subgroup:
        return Subgroup(
            column=column,
            value=value,
            reports=len(set().union(*(own.pairs for own in fields))),
            labels=[measure(own) for own in fields if own.pairs],
            whole_reports=list(filter(None, [measure_whole_reports(fields)])),
        )

    subgroups = (
        figures([own.among(rows) for own in compared], *key) for key, rows in find_subgroups(table, by).items()
    )
    return figures(compared), [subgroup for subgroup in subgroups if subgroup.reports]


def measure_whole_reports(compared: Sequence[Compared]) -> WholeReports | None:
    findings = [own.pairs for own in compared if own.field.kind is Kind.YES_NO and own.pairs]
    if len(findings) < 2 or not (rows := [row for row in findings[0] if all(row in own for own in findings)]):
        return None
    truth = np.array([[own[row].truth for own in findings] for row in rows], dtype=bool)
    said = np.array([[own[row].answer.value for own in findings] for row in rows], dtype=bool)
    patients = np.array([class_key(findings[0][row].patient) or f" {row}" for row in rows])
    has_several = truth.sum(axis=1) >= 2
    whole = WholeReports(
        all_right=proportion((truth == said).all(axis=1), patients),
        with_several=int(has_several.sum()),
        all_found=proportion((truth & ~said)[has_several].sum(axis=1) == 0, patients[has_several]),
    )
    return allow_for_folds(whole, compared[0].folds)


def find_subgroups(table: Table, by: Sequence[str]) -> dict[tuple[str, str], set[int]]:
    subgroups: dict[tuple[str, str], set[int]] = {}
    rows = list(table.rows()) if by else []
    for at in map(table.find, by):
        spellings = {class_key(cells[at]): cells[at].strip() for _, cells in reversed(rows)}
        if len(spellings) > MOST_SUBGROUPS:
            raise InputError(
                f"--by {table.columns[at]!r}: {len(spellings):,} values are over the limit of {MOST_SUBGROUPS}"
            )
        subgroups |= {(table.columns[at], spellings[key]): set() for key in sorted(spellings)}
        for number, cells in rows:
            subgroups[table.columns[at], spellings[class_key(cells[at])]].add(number)
    return subgroups

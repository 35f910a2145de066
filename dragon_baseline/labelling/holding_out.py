"""Which labels of a field teach its model, and which test it."""

import numpy as np

from dragon_baseline.fields.field import Value
from dragon_baseline.labelling.sampling import chances_of, drawn
from dragon_baseline.labelling.study import Study
from dragon_baseline.tables.cells import class_key


def held_out(study: Study, name: str) -> dict[int, None]:
    """Labels from the table teach, as nobody knows how their rows were chosen. Their patients then test nothing.

    Only if the table has a label for every test report do those test.
    """
    given = study.from_table[name] & study.test_reports.keys()
    if not given or len(given) == len(study.test_reports):
        return study.test_reports
    patients = {class_key(study.patient(report)) for report in given} - {""}
    return {
        report: None
        for report in study.test_reports
        if report not in given and not (patients and class_key(study.patient(report)) in patients)
    }


def training_labels(study: Study, name: str) -> dict[int, Value]:
    """In the order in which they were last answered."""
    tests = held_out(study, name)
    return {
        report: answer.values[name]
        for report, answer in study.answers.items()
        if name in answer.values and not answer.unsure and report not in tests
    }


def scored_labels(study: Study, name: str) -> dict[int, tuple[Value, float]]:
    """Each with the chance that its report was drawn. One that was found by a search only counts once it is drawn."""
    tests, chances = held_out(study, name), chances_of(study)
    if study.from_table[name] >= study.test_reports.keys():
        chances = np.ones(len(chances))
    return {
        report: (study.answers[report].values[name], chance)
        for report, chance in drawn(study, chances).items()
        if report in tests and report in study.answers and name in study.answers[report].values
    }


def random_labels(study: Study, name: str) -> dict[int, Value]:
    """Those that the lowest chance alone would have drawn. They are a plain random sample, and need no weights."""
    labels = scored_labels(study, name)
    is_whole = study.from_table[name] >= study.test_reports.keys()
    chances = chances_of(study)
    evenly = study.test_reports if is_whole else drawn(study, np.full(len(chances), chances.min(initial=1)))
    return {report: value for report, (value, _) in labels.items() if report in evenly}

import numpy as np
import pytest
from helpers import make_job, synthetic_job

from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.text.anchors import BOTH, LEFT, RIGHT
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.options import choose_operations, find_options
from dragon_baseline.text.report import Report

HEADER = "### Dit verslag (versie [2]) is *niet* echt, en mag niet worden gedeeld ###\n"


@pytest.mark.parametrize(
    ("text", "operation", "values"),
    [
        ("PSA 6,4 was 5.1 en .5", ("written", 1), [6.4, 5.1, 0.5]),
        ("twee laesies, eenentwintig klieren, twenty-one nodes", ("written", 1), [2, 21, 21]),
        ("1,6 cm", ("written", 10), [16]),
        ("T-score -2,5", ("negative", 1), [-2.5]),
        ("PSA 4 tot 6, eerder 2-3", ("range mean", 1), [5, 2.5]),
        ("12 mm x 8 mm", ("axes mean", 1), [10]),
        ("klier 21x13 mm", ("smallest axis", 1), [13]),
        ("40 x 50 x 30 mm", ("ellipsoid", 0.001), [31.416]),
        ("Gleason 3+4", ("addition", 1), [7]),
        ("links (0/5), rechts (1/3)", ("total", 1), [8]),
        ("PSA 8, volume 40", ("ratio", 1), [0.2, 5]),
    ],
)
def test_numbers_are_read_and_derived(text, operation, values):
    assert find_options(Report.from_text(text), [operation]).values == pytest.approx(values, abs=1e-3)


@pytest.mark.parametrize(
    ("task", "needed"),
    [
        ("prostate_volume", "ellipsoid"),
        ("psa_reg", "range mean"),
        ("psad", "ratio"),
        ("nodule_diameter_reg", "axes mean"),
    ],
)
def test_the_training_split_tells_which_derivations_a_task_needs(task, needed):
    job = synthetic_job(task, cases=900 if needed == "ratio" else 400, length=0.1, like_dragon=True)
    reports = Layout.from_cases(L.NUMBER, job.train).reports(job.train)
    chosen = {name for name, _ in choose_operations(reports, np.array([[case.label] for case in job.train]))}
    assert needed in chosen
    assert len(chosen) <= 3


@pytest.mark.parametrize(
    ("text", "style", "numerals"),
    [
        ("I: cyste. II+III: HIER", 0, {2, 3}),
        ("II t/m IV: HIER", 0, {2, 3, 4}),
        ("I: adenoom graad III met HIER", 0, {1}),
        ("II: 3 X 4 cm HIER", 0, {2}),
        ("laesie 2: om 10:30 van 12 mm HIER", 1, {2}),
        ("naald 3 en 4 op 12 mm HIER", 2, {3, 4}),
    ],
)
def test_a_word_falls_under_the_latest_numerals(text, style, numerals):
    assert Report.from_text(text).anchors.numerals[-1, style] == sum(1 << numeral for numeral in numerals)


def test_a_word_falls_under_the_side_of_its_sentence():
    report = Report.from_text("Artrose van de linkerheup. Rechts is er een prothese. Er is beiderzijds sclerose.")
    sides = dict(zip(report.words, report.anchors.sides, strict=True))
    assert (sides["Artrose"], sides["prothese"], sides["sclerose"]) == (LEFT, RIGHT, BOTH)


def test_a_shared_header_and_a_shared_sentence_are_left_out():
    footer = "\nDit verslag is met spraakherkenning gemaakt en kan fouten bevatten."
    job = make_job(
        L.BINARY,
        [(f"{HEADER}{i} mm cyste rechts{footer}", True) for i in range(20)],
        test=[("Anders (van) vorm", True)],
    )
    layout = Layout.from_cases(L.BINARY, job.train)
    assert [r.words for r in layout.reports([job.train[3], job.test[0]])] == [
        ["3", "mm", "cyste", "rechts"],
        ["Anders", "(", "van", ")", "vorm"],
    ]


def test_a_header_ends_where_an_entity_may_stand():
    words = [*"abcdefghij", "Utrecht", "k"]
    job = make_job(L.TAGS, [([*words, str(i)], ["O"] * 10 + ["B-PLACE", "O", "O"]) for i in range(20)])
    (report,) = Layout.from_cases(L.TAGS, job.train).reports(job.train[:1])
    assert (report.words, report.places.tolist()) == (["Utrecht", "k", "0"], [10, 11, 12])


def test_the_longer_part_of_a_pair_is_the_report():
    job = make_job(L.BINARY, [(["II", "I: poliep. II: carcinoom"], True)])
    (report,) = Layout.from_cases(L.BINARY, job.train).reports(job.train)
    assert report.question == ["II"]
    assert np.array(report.words)[report.anchors.under(report.question)].tolist() == ["II", ":", "carcinoom"]

from dataclasses import replace

import numpy as np
import pytest
from helpers import make_job, synthetic_job

from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.text.anchors import BOTH, LEFT, NO_SIDE, RIGHT
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.lexicon import TEXT_VERSION
from dragon_baseline.text.options import choose_operations, find_options
from dragon_baseline.text.quantities import find_numbers, find_quantities
from dragon_baseline.text.report import Report
from dragon_baseline.text.splitting import passage_spans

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


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("platelets 1,250,000.", [1_250_000]),
        ("trombocyten 1.350.000/ml", [1_350_000]),
        ("count 245 500", [245_500, 245, 500]),
        ("count 245\N{NARROW NO-BREAK SPACE}500,5", [245_500.5, 245, 500.5]),
        ("count 1,234.5", [1234.5]),
        ("Wert 2.345,5", [2345.5]),
        ("Wert 1'250'000", [1_250_000]),
        ("dose 1,250,000,000 units", [1_250_000_000]),
        ("the weight is 1,250 g", [1250, 1.25]),
        ("het gewicht is 1,250 kg", [1.25, 1250]),
        ("het gewicht is 1.250 g", [1250, 1.25]),
        ("pressures 120,130,140", [120_130_140, 120, 130, 140]),
        ("dichtheid 0.125", [0.125]),
        ("245\n500 and 12 34", [245, 500, 12, 34]),
        ("op 1.10.2024", [1.1, 2024]),
    ],
)
def test_grouped_digits_give_each_reading_with_the_likeliest_first(text, values):
    assert find_options(Report.from_text(text), [("written", 1)]).values.tolist() == values
    assert [number.value for number in find_numbers(text)] == values


def test_a_number_is_found_with_its_place():
    text = "Two counts:  1,250,000 and 245 500."
    found = [text[start:end] for _, start, end in find_numbers(text)]
    assert found == ["Two", "1,250,000", *["245 500"] * 3]
    assert [text[start:end] for _, start, end in find_numbers(text, in_words=False)] == found[1:]


def test_grouped_digits_are_read_in_a_given_word_and_after_a_minus():
    assert find_quantities(Report.from_words(["1.350.000", "T2", "4/10"])).values.tolist() == [1_350_000]
    assert find_options(Report.from_text("balance -1,234.5"), [("negative", 1)]).values.tolist() == [-1234.5]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Er is een nodus van 4 mm", [4]),
        ("Een van het ovarium uitgaande massa", []),
        ("Tumor in een van de 12 klieren", [1, 12]),
        ("Er zijn een of twee cysten, en één nodus", [1, 2, 1]),
        ("Geen groei ten opzichte van het vorige onderzoek", []),
        ("Take the tablet once a day for ten days", [10]),
        ("Se aíslan once ganglios, dos con metástasis", [11, 2]),
        ("Douleur du dos sans fracture", []),
        ("The test is null and the ELF score is not raised", []),
        ("Null von elf Lymphknoten sind befallen", [0, 11]),
    ],
)
def test_a_word_is_a_number_only_in_its_own_language(text, values):
    assert find_quantities(Report.from_text(text)).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "side"),
    [
        ("Margins of the re-excision", NO_SIDE),
        ("Status na re-excisie", NO_SIDE),
        ("Rechtstreeks contact met de pleura", NO_SIDE),
        ("Een rechte lijn", NO_SIDE),
        ("Patiënt is linkshandig", NO_SIDE),
        ("This is linked to smoking", NO_SIDE),
        ("RE: the biopsy", NO_SIDE),
        ("The drain was left in place", NO_SIDE),
        ("He was seen right away", NO_SIDE),
        ("Left breast re-excision", LEFT),
        ("Cyste in de mamma re - geen groei", RIGHT),
        ("Re-zijdig pleuravocht", RIGHT),
        ("Nodus rechtsboven", RIGHT),
        ("Die rechte Niere ist ohne Befund", RIGHT),
        ("Herd rechtstemporal", RIGHT),
        ("Nódulo en el lóbulo izquierdo", LEFT),
    ],
)
def test_a_word_that_only_looks_like_a_side_is_none(text, side):
    assert Report.from_text(text).anchors.sides[-1] == side


def test_a_hyphen_is_assumed_in_a_given_list_of_words():
    assert Report.from_words(["na", "re", "-", "excisie"]).anchors.sides[-1] == NO_SIDE


def test_a_link_between_numerals_follows_the_language():
    masks = [Report.from_text(f"{lead} 3 en 4 HIER").anchors.numerals[-1, 2] for lead in ("het biopt", "el grado")]
    assert masks == [1 << 3 | 1 << 4, 1 << 4]


def test_a_short_report_takes_the_language_of_the_training_reports():
    english = "There are no nodes in the axilla, and this was seen once with contrast"
    job = make_job(L.NUMBER, [("Sin cambios en los ganglios", 0.0)], test=[("once", None), (english, None)])
    layout = Layout.from_cases(L.NUMBER, job.train)
    assert layout.language == "es"
    assert [find_quantities(report).values.tolist() for report in layout.reports(job.test)] == [[11], []]


def test_the_first_version_keeps_its_readings_and_a_later_one_is_refused():
    job = make_job(L.NUMBER, [("Een re-excisie, once 1.250.000", 0.0)])
    layout = replace(Layout.from_cases(L.NUMBER, job.train), version=1)
    (report,) = layout.reports(job.train)
    assert find_quantities(report.keep(range(len(report.words)))).values.tolist() == [1, 11, 1.25, 0]
    assert report.anchors.sides[-1] == RIGHT
    with pytest.raises(InputError, match="newer release"):
        replace(layout, version=TEXT_VERSION + 1)


@pytest.mark.parametrize("numbers", [[0, 1, 2], [1, 2, 3]])
def test_the_lowest_number_of_a_task_stands_for_the_first_numeral(numbers):
    agreement = Report.from_text("I: cyste. II: HIER").anchors.agreement(numbers)
    assert agreement[-1].sum(axis=1).tolist() == [0, 1, 0]


def test_passages_together_are_the_text():
    text = "Size 2.5 cm. No nodes;\n\n  margins free"
    assert [text[start:end] for start, end in passage_spans(text)] == [
        "Size 2.5 cm. ",
        "No nodes;\n\n  ",
        "margins free",
    ]


def test_chinese_and_japanese_are_split_into_characters_and_sentences():
    text = "右肺に径１８ｍｍの結節。リンパ節腫大なし。"
    report = Report.from_text(text)
    assert report.words[:8] == ["右", "肺", "に", "径", "18", "mm", "の", "結"]
    assert len(report.passages) == 2
    assert find_quantities(report).units == ["mm"]
    assert Report.from_text(text, version=2).words[:3] == ["右肺に径", "１８", "ｍｍの結節"]  # noqa: RUF001

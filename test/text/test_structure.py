"""Sections, lists, tables and measurements, as every learner gets them."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragon_baseline.extraction.reading.passages import split_passages
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.learners.sparse.bags import FAMILIES
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.text.amounts import find_amounts
from dragon_baseline.text.measurements import Time, find_measurements
from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.reading import read
from dragon_baseline.text.report import Report
from dragon_baseline.text.standing import Standing, standings


def roles(text):
    """The role of each sentence, by its last word."""
    return {own.text.strip(".?:- ").split()[-1]: own.role.name.lower() for own in read(text)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Klinische gegevens: hoest. Vraagstelling: tumor?\n"
            "Verslag:\nThorax: schoon.\nLever: cyste.\nConclusie.\nNiets.",
            {"hoest": "history", "tumor": "question", "schoon": "findings", "cyste": "findings", "Niets": "conclusion"},
        ),
        (
            "Aard materiaal : long Klinische gegevens: hoest CONCLUSIE: tumor. "
            "4 okt AANVULLING (Ab): mutatie. MACROSCOPIE: pijp",
            {"long": "none", "hoest": "history", "tumor": "conclusion", "mutatie": "addendum", "pijp": "findings"},
        ),
        (
            "-----Addendum start-----\nBevindingen: lever groter\n-----Addendum einde-----\n\n"
            "CT buik.\nVerslag: cyste.",
            {"groter": "addendum", "buik": "none", "cyste": "findings"},
        ),
        (
            "Findings: cyst.\nImpression: benign.\nAddendum: reviewed.\nImpression: malignant.",
            {"benign": "conclusion", "malignant": "addendum"},
        ),
        ("History:\n- gout\n- asthma\nA large mass.\nImpression: cancer.", {"asthma": "history", "mass": "none"}),
        ("PET. Attenuation correction: cyst. Zie het eerdere\nverslag.", {"cyst": "none", "verslag": "none"}),
    ],
)
def test_sections(text, expected):
    assert roles(text).items() >= expected.items()


def test_a_column_gives_its_role_to_all_of_its_text():
    assert {own.role.name for own in read("Cough.\n\nFever.", "clinical_history")} == {"HISTORY"}


def test_entries_and_rows_are_counted():
    text = "Targets:\n- liver. Stable.\n- lung, as it was on the\nlast scan\n"
    text += "Others:\n1. bone\n3) skin\nSite\tSize\nhip\t4\nrib\t5"
    assert [own.entry for own in read(text)] == [0, 1, 1, 2, 0, 1, 3, 0, 1, 2]


def test_a_dashed_entry_is_anchored_like_a_numbered_one_until_its_section_ends():
    report = Report.from_text("Findings:\n- liver\n- lung\nImpression: growth")
    listed = dict(zip(report.words, report.anchors.numerals[:, 1].tolist(), strict=True))
    assert (listed["liver"], listed["lung"], listed["growth"]) == (1 << 1, 1 << 2, 0)


def test_a_size_has_its_axes_its_time_and_its_finding():
    report = Report.from_text(
        "Cyste in segment 5 (32 mm). Nodus links. Deze meet 2 cm x 3 cm, was 15 mm, en een klier van 8 mm."
    )

    def words(span):
        return " ".join(report.words[span.start : span.stop])

    found = [
        (words(one.words), one.time, words(one.owner).split()[:3])
        for one in find_measurements(report, find_quantities(report))
    ]
    assert found[1:] == [
        ("32 mm", Time.CURRENT, ["Cyste", "in", "segment"]),
        ("2 cm x 3 cm", Time.CURRENT, ["Nodus", "links", "."]),
        ("15 mm", Time.EARLIER, ["Nodus", "links", "."]),
        ("8 mm", Time.CURRENT, [",", "en", "een"]),
    ]


def test_an_addendum_takes_a_word_back():
    report = Report.from_text("Findings: cyst and tumour.\nAddendum: no tumour.")
    said = [
        (word, own) for word, own in zip(report.words, standings(report), strict=True) if word in ("cyst", "tumour")
    ]
    assert said == [("cyst", Standing.AFFIRMED), ("tumour", Standing.ASIDE), ("tumour", Standing.DENIED)]


WORDS = """no not geen ? : , ; . ( ) - | -> [ ] [x] 1. 2) 6 9 mm x 10^5 245 500 2019 1-2-2020 in March ago
years previously now was from to by increased van naar brother if risk of history and with İ ß ² \u0301 \u00b4 _ 中
\U0001f600 # Addendum Addendum: History: Findings: Comparison:"""
PIECES = [*WORDS.split(), "\n", "\n\n", "\t", "   ", "\r\n", "\xa0", "\x1c"]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PIECES) | st.text(max_size=3), st.sampled_from(["", " ", " "])), max_size=30))
def test_any_text_can_be_read(pieces):
    text = "".join(piece + gap for piece, gap in pieces)
    sentences = read(text)
    assert all(one.end <= other.start for one, other in pairwise(sentences))
    assert all(text[own.start : own.end].replace(".", " ") == own.text.replace(".", " ") for own in sentences)
    for report in (Report.from_text(text), Report.from_words(text.split()), Report.from_text(text).keep([])):
        assert len(report.contexts) == len(report.roles) == len(report.words)
        assert all(isinstance(family(report), list) for family in FAMILIES.values())
    assert all(own.start < own.end <= len(text) for unit in ("", "mm") for own in find_amounts(text, unit))
    assert all(own.quote in text for own in split_passages(ClinicalReport("", [("Exam", text)])))
    assert Batch.of([text]).mentions(("brother",)).shape == (1, len(Standing))

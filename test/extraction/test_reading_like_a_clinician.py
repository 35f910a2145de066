"""Whose finding, when, in which section, and which size. The rules must be sure of each, in all five languages."""

import pytest
from literal_reading import UNSURE, read

PTX = {"en": "pneumothorax", "nl": "pneumothorax", "de": "Pneumothorax", "fr": "pneumothorax", "es": "neumotórax"}


def finding(description, text, **options):
    return read(text, type="yes/no", description=description, **options)


def size(description, text, unit="mm"):
    return read(text, type="number", description=description, unit=unit)


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("colon cancer", "His brother had colon cancer. The colon is normal."),
        ("colon cancer", "Colon cancer in her mother and an aunt."),
        ("colon cancer", "Mother with breast and colon cancer."),
        ("colon cancer", "Family history:\n- diabetes\n- colon cancer\nFindings: none."),
        ("coloncarcinoom", "Haar zus is overleden aan een coloncarcinoom. Het colon is normaal."),
        ("coloncarcinoom", "Coloncarcinoom bij vader."),
        ("coloncarcinoom", "Familieanamnese: coloncarcinoom.\nVerslag: geen bijzonderheden."),
        ("Kolonkarzinom", "Der Bruder hatte ein Kolonkarzinom."),
        ("Kolonkarzinom", "Kolonkarzinom bei der Mutter."),
        ("cancer du côlon", "Son frère a eu un cancer du côlon."),
        ("cancer du côlon", "Antécédents familiaux de cancer du colon."),
        ("cáncer de colon", "Su hermano tuvo cáncer de colon."),
        ("cáncer de colon", "Cáncer de colon en su madre."),
    ],
)
def test_a_relatives_disease_is_not_the_patients_but_can_be_asked_for(description, text):
    assert finding(description, text) == "no"
    assert finding(f"a family history of {description}", text) == "yes"


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("colon cancer", "His brother is healthy, but he has colon cancer."),
        ("fever", "Her mother reports fever since Monday."),
        ("colon cancer", "We discussed with his wife that this is colon cancer."),
        ("carcinoom", "Ter hoogte van de papil van Vater een carcinoom."),
    ],
)
def test_a_relative_who_only_stands_by_changes_nothing(description, text):
    assert finding(description, text) == "yes"
    assert finding(f"a family history of {description}", text) != "yes"


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("appendicitis", "Reason for exam: appendicitis.\nImpression: normal study."),
        ("appendicitis", "Reason for exam: appendicitis. Impression: normal study."),
        ("appendicitis", "INDICATION\nAppendicitis\n\nFINDINGS\nNormal bowel."),
        ("appendicitis", "Vraagstelling: appendicitis.\nConclusie: normaal onderzoek."),
        ("appendicitis", "reden van aanvraag: appendicitis. conclusie: geen afwijkingen."),
        ("Appendizitis", "Fragestellung: Appendizitis.\nBeurteilung: Normalbefund."),
        ("appendicite", "Indication : appendicite.\nConclusion : examen normal."),
        ("apendicitis", "Motivo del estudio: apendicitis.\nConclusión: estudio normal."),
    ],
)
def test_the_question_is_not_the_answer(description, text):
    assert finding(description, text) == "no"


@pytest.mark.parametrize(
    "text",
    [
        "Indication: pain.\nThere is acute appendicitis.\nImpression: as above.",
        "Indication: pain. There is acute appendicitis.",
        "Comparison: none. There is acute appendicitis. Impression: as above.",
        "Medische gegevens:\nBuikpijn. Koorts?\n\nEcho buik.\nBeeld van appendicitis.\n\nConclusie.\nZie boven.",
    ],
)
def test_findings_without_a_heading_are_no_part_of_the_question(text):
    assert finding("appendicitis", text) == "yes"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("History: diabetes.\nFindings: A clear chest.", "yes"),
        ("Indication: known diabetes.\nImpression: normal study.", "yes"),
        ("Clinical history: diabetes.\nImpression: normal study.", "no"),
    ],
)
def test_what_only_the_history_says_is_left_for_review(text, value):
    assert (finding("diabetes", text), finding("diabetes", text, sure=0)) == (UNSURE, value)


@pytest.mark.parametrize(
    ("description", "found", "denied", "addendum"),
    [
        ("appendicitis", "Verslag: beeld van appendicitis.", "geen appendicitis.", "Addendum: bij herbeoordeling"),
        ("appendicitis", "Conclusie: appendicitis.", "geen appendicitis.", "AANVULLING 3 april (JdV):"),
        ("appendicitis", "Impression: acute appendicitis.", "no appendicitis.", "*** ADDENDUM ***\nOn review,"),
        ("Appendizitis", "Befund: akute Appendizitis.", "keine Appendizitis.", "Nachtrag vom 3.4.2021:"),
        ("appendicite", "Conclusion : appendicite.", "pas d'appendicite.", "Additif : après relecture,"),
        ("apendicitis", "Conclusión: apendicitis.", "no se observa apendicitis.", "Adenda: tras la revisión"),
    ],
)
def test_an_addendum_overrules_wherever_it_stands(description, found, denied, addendum):
    heading, _, statement = found.partition(":")
    assert finding(description, found) == "yes"
    assert finding(description, f"{found}\n{addendum} {denied}") == "no"
    assert finding(description, f"{addendum} {denied}\n\n{found}") == "no"
    assert finding(description, f"{heading}: {denied}\n{addendum} {statement}") == "yes"
    assert finding(description, f"{found}\n{addendum} tel. 1234.") == "yes"


def test_an_addendum_mends_a_size_a_choice_and_one_side():
    assert (
        size("the nodule's size", "Findings: The nodule measures 21 mm.\nAddendum: The nodule is 12 mm, not 21 mm.")
        == 12
    )
    text = "Diagnosis: carcinoma, pT2.\nAddendum: On deeper sections, pT3."
    assert read(text, type="choice", description="the T category", choices=["T2", "T3"]) == "T3"
    assert finding("pneumothorax", "Findings: Right pneumothorax.\nAddendum: No left pneumothorax.") == "yes"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "We discussed the risk of a pneumothorax."),
        ("en", "Risks include bleeding, infection and pneumothorax."),
        ("en", "Return if a pneumothorax develops."),
        ("en", "Pneumothorax is a known complication."),
        ("nl", "Het risico op bloeding en pneumothorax is besproken."),
        ("nl", "Indien er een pneumothorax ontstaat, graag overleg."),
        ("de", "Aufklärung über das Risiko eines Pneumothorax."),
        ("de", "Falls ein Pneumothorax auftritt, bitte Rücksprache."),
        ("fr", "Le risque de pneumothorax a été expliqué."),
        ("fr", "Revenir en cas de pneumothorax."),
        ("es", "Se explica el riesgo de neumotórax."),
        ("es", "Volver si aparece un neumotórax."),
        ("en", "He had a pneumothorax in 2019."),
        ("en", "Two years ago, a pneumothorax was drained."),
        ("nl", "Patiënt had vorig jaar een pneumothorax."),
        ("de", "Vor drei Jahren Pneumothorax."),
        ("fr", "Pneumothorax il y a deux ans."),
        ("es", "Neumotórax hace dos años."),
    ],
)
def test_what_might_happen_or_is_long_past_is_no_finding(language, text):
    assert finding(PTX[language], text) == "no"


@pytest.mark.parametrize(
    "text",
    [
        "Compared with two years ago, there is a pneumothorax.",
        "The pneumothorax seen on the prior study is larger.",
        "Pneumothorax after a lobectomy in 2019.",
        "The risk of bleeding was discussed, but a pneumothorax occurred.",
        "As on the last scan there is a pneumothorax.",
        "If anything, the pneumothorax is larger.",
        "Pneumothorax, ongewijzigd ten opzichte van vorig jaar.",
    ],
)
def test_a_time_or_a_risk_stays_in_its_clause(text):
    assert finding("pneumothorax", text) == "yes"


def test_the_past_can_be_asked_for():
    assert finding("a history of pneumothorax", "He had a pneumothorax in 2019.") == "yes"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "THERE IS NO EVIDENCE ON THIS STUDY OF A LEFT\nPNEUMOTHORAX."),
        ("en", "THERE IS NO EVIDENCE ON THIS STUDY OF APICAL\r\nPNEUMOTHORAX."),
        ("en", "There is no evidence on this study of apical\npneumothorax."),
        ("en", "There are no signs of:\n- effusion\n- pneumothorax"),
        ("nl", "Er zijn geen aanwijzingen voor een linkszijdige\npneumothorax."),
        ("nl", "GEEN AANWIJZINGEN VOOR EEN LINKSZIJDIGE\nPNEUMOTHORAX."),
        ("de", "Kein Nachweis eines linksseitigen apikalen\nPneumothorax."),
        ("fr", "Il n'y a pas de signe en faveur d'un discret\npneumothorax."),
        ("es", "NO SE OBSERVAN EN ESTE ESTUDIO SIGNOS DE\nNEUMOTÓRAX."),
    ],
)
def test_a_denial_reaches_across_a_line_wrap(language, text):
    assert finding(PTX[language], text) == "no"


@pytest.mark.parametrize(
    "text",
    [
        "No effusion\nPneumothorax on the left.",
        "NO EFFUSION\nPNEUMOTHORAX ON THE LEFT.",
        "There is no pleural effusion on either side\nPneumothorax on the left.",
        "THERE IS NO PLEURAL EFFUSION ON EITHER SIDE\nPNEUMOTHORAX\nNORMAL HEART",
        "1. There is no pleural effusion on either side\n2. pneumothorax on the left.",
    ],
)
def test_a_line_that_was_ended_on_purpose_ends_a_denial(text):
    assert finding("pneumothorax", text) == "yes"


@pytest.mark.parametrize(
    ("thing", "text"),
    [
        ("nodus", "De nodus is toegenomen van 6 mm naar 9 mm."),
        ("nodus", "De nodus is van 6 naar 9 mm gegroeid."),
        ("nodus", "Nodus van 9 mm (was 6 mm)."),
        ("nodus", "De nodus mat vorig jaar 6 mm en meet nu 9 mm."),
        ("nodule", "The nodule measured 6 mm in March and is now 9 mm."),
        ("nodule", "The nodule has increased from 6 to 9 mm."),
        ("nodule", "The nodule has grown to 9 mm from 6 mm."),
        ("nodule", "The previously described 6 mm nodule now measures 9 mm."),
        ("nodule", "The nodule is in the lingula. It measures 9 mm. Previously 6 mm."),
        ("nodule", "Nodule: 6 mm -> 9 mm."),
        ("nodule", "Lesion\tPrevious\tCurrent\nNodule\t6 mm\t9 mm\nCyst\t20 mm\t21 mm"),
        ("nodule", "| Lesion | 05-06-2021 | 12-01-2020 |\n|---|---|---|\n| Nodule | 9 mm | 6 mm |"),
        ("Rundherd", "Der Rundherd ist von 6 mm auf 9 mm gewachsen."),
        ("Rundherd", "Rundherd von 9 mm, zuvor 6 mm."),
        ("nodule", "Le nodule est passé de 6 mm à 9 mm."),
        ("nodule", "Nodule mesurant 9 mm contre 6 mm précédemment."),
        ("nódulo", "El nódulo ha aumentado de 6 mm a 9 mm."),
        ("nódulo", "Nódulo de 9 mm (antes 6 mm)."),
    ],
)
def test_a_size_is_todays_unless_the_earlier_one_is_asked_for(thing, text):
    assert size(f"the {thing}'s size", text) == 9
    assert read(text, type="number", description=f"the earlier size of the {thing}", unit="mm", sure=0) == 6


@pytest.mark.parametrize(
    ("description", "text", "value"),
    [
        ("the mass's size", "The mass measured 41 mm in March and is now 28 mm.", 28),
        ("the mass's size", "The mass has decreased from 41 to 28 mm.", 28),
        ("the mass's size", "The mass has decreased by 13 mm and measures 28 mm.", 28),
        ("the size of the nodule", "A 6 mm nodule and a 20 mm cyst.", 6),
        ("the size of the cyst", "A 6 mm nodule and a 20 mm cyst.", 20),
        ("the size of the cyst", "A cyst of 5 mm and now a nodule of 7 mm.", 5),
        ("the size of the nodule", "Nodule of 2,2 cm x 3,1 cm.", 31),
        ("the size of the nodule", "In March 2021 the nodule measured 6 mm.", 6),
    ],
)
def test_a_size_belongs_to_its_finding(description, text, value):
    assert size(description, text) == value


@pytest.mark.parametrize(
    ("description", "unit", "text", "value"),
    [
        ("the viral load", "copies/mL", "Viral load 10^5 copies/mL", 100_000),
        ("the viral load", "", "Viral load 1.2 x 10⁴", 12_000),
        ("the viral load", "", "Viral load 1.2E+04", 12_000),
        ("the viral load", "", "Viral load 245 500", 245_500),
        ("de virale load", "", "De virale load is 1,2 x 10E4 kopieën/ml.", 12_000),
        ("die Viruslast", "", "Viruslast 3,5·10^6 Kopien/ml.", 3_500_000),
        ("la charge virale", "", "Charge virale : 2\u00d710³ copies/mL.", 2_000),
        ("la carga viral", "", "Carga viral de 10⁻² copias.", 0.01),
        ("the leukocytes", "", "Leukocytes 5.4 x 10^9/L", 5.4),
        ("the leukocytes", "10^9/L", "Leukocytes 5.4 x 10^3/µL", 5.4),
        ("the leukocytes", "/µL", "Leukocytes 5.4 x 10^9/L", 5_400),
    ],
)
def test_powers_of_ten(description, unit, text, value):
    assert size(description, text, unit) == value

"""What the rules read without any model."""

import pytest
from literal_reading import UNSURE, read

from dragon_baseline.extraction.reading.passages import LONGEST_PASSAGE, split_passages
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.text.amounts import find_amounts


@pytest.mark.parametrize(
    ("description", "text", "value"),
    [
        ("a pneumothorax", "Pneumothorax: No", "no"),
        ("a pneumothorax", "Pneumothorax:\nYes\nEffusion: No", "yes"),
        ("a pneumothorax", "Pneumothorax? No.", "no"),
        ("a pneumothorax", "Pneumothorax: not assessed", "no"),
        ("a pneumothorax", "Right hydropneumothorax.", "yes"),
        ("a pneumothorax", "The thorax is symmetric.", "no"),
        ("a pleural effusion", "Pleural effusion: Negative", "no"),
        ("a pleural effusion", "No left pleural effusion. Small right pleural effusions.", "yes"),
        ("a pleural effusion", "Small pericardial effusion.", UNSURE),
        ("a pleural effusion", "The skull is intact.", "no"),
        ("pneumonia", "Can't exclude pneumonia", "yes"),
        ("pneumonia", "Indication: pneumonia?\nFindings: Clear lungs.", "no"),
        ("pneumonia", "History: pneumonia two years ago.\nFindings: Clear lungs.", "no"),
        ("pneumonia", "Findings: Possible pneumonia.\nImpression: No pneumonia.", UNSURE),
        ("a subdural haematoma", "THIN SUBDURAL HEMATOMA.", "yes"),
        ("a subdural haematoma", "Epidural haematoma.", UNSURE),
        ("perineural invasion", "Peri-neural invaslon is present.", "yes"),
        ("an aneurysm", "There is no evidence of. aneurysm.", "no"),
        ("an aneurysm", "Femoral pseudoaneurysm.", UNSURE),
        ("hypertension", "Hypotension on arrival.", UNSURE),
        ("no residual tumour", "No residual tumour.", UNSURE),
        ("Erguss", "Kleiner Pleuraerguss links.", "yes"),
        ("galstenen", "Geen galstenen.", "no"),
    ],
)
def test_a_finding(description, text, value):
    assert read(text, type="yes/no", description=description) == value


@pytest.mark.parametrize(
    ("description", "choices", "text", "value"),
    [
        ("the M category", "M0 M1", "Stage: ypT3aN1M1b.", "M1"),
        ("the M category", "M0 M1", "Stage: pT2 N1 MO.", "M0"),
        ("the N category", "N0 N1", "NO NODES WERE SENT. Block N12.", UNSURE),
        ("the Fazekas score", "0 1 2 3", "3 lesions. White matter changes, Fazekas II.", "2"),
        ("the Fazekas score", "0 1 2 3", "Fazekas 1 in the pons, Fazekas 3 elsewhere.", UNSURE),
        ("the risk class: A is low, B high risk", "A B", "This is a low risk lesion with high signal.", UNSURE),
        ("the risk class: A is low, B high risk", "A B", "A low-risk lesion. High signal.", "A"),
        ("the grade of steatosis", "none mild severe", "Mild cholecystitis. Severe steatosis.", "severe"),
        ("the grade of steatosis", "none mild severe", "Mild cholecystitis. No steatosis.", "none"),
        ("the grade of steatosis", "none mild severe", "Mild cholecystitis.", UNSURE),
        ("the tumour type", "ductal lobular ductal-lobular", "Tumour type: ductal-lobular", "ductal-lobular"),
    ],
)
def test_a_choice(description, choices, text, value):
    assert read(text, type="choice", description=description, choices=choices.split()) == value


@pytest.mark.parametrize(
    ("description", "unit", "text", "value"),
    [
        ("the spleen length", "mm", "Liver 15 cm. Spleen length: 11,5 cm.", 115),
        ("the lesion size", "cm", "LESION SIZE (AT 3 O'CLOCK): 12 x 25 x 8 MM", 2.5),
        ("the lesion size", "mm", "Lesion size: 12", UNSURE),
        ("the lesion size", "mm", "Lesion size not given. Lesion weight 12 g.", None),
        ("the weight", "kg", "Weight 154 lbs.", 69.8532),
        ("the PSA", "ng/mL", "PSA 4.2 µg/L.", 4.2),
        ("the CRP", "mg/L", "CRP: 1.5 mg/dl", 15),
        ("the ALT", "U/L", "AST 30 U/L, ALT 45 U/L.", 45),
        ("the T-score", "", "T-score: -2.5", -2.5),
        ("the number of positive cores", "", "Positive cores: 3/12. Cores are 15 mm long.", 3),
        ("the total number of cores", "", "Total number of cores: 12", 12),
        ("the number of stones", "", "The kidneys are normal.", None),
    ],
)
def test_a_number(description, unit, text, value):
    assert read(text, type="number", description=description, unit=unit) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Diagnosis:\nA. Liver: no tumour.\nB. Lungs: free of tumour.", "M0"),
        ("Diagnosis:\nA. Lungs, left: no tumour.\nB. Lungs, right: tumour.", None),
        ("Diagnosis:\nTumour in 1 of 2 lungs, no necrosis.", None),
        ("Diagnosis:\nThe lungs are free of tumour. M1 in the bone.", "M1"),
    ],
)
def test_the_code_for_nothing_follows_from_a_conclusion_that_finds_nothing(text, value):
    field = {"type": "choice", "description": "the M category of the lungs", "choices": ["M0", "M1"]}
    assert read(text, sure=0, **field) == value


def test_a_number_in_another_quantity_or_within_a_name_is_no_candidate():
    amounts = find_amounts("L4, block #2: 3 ml, 0.5-1 cm and 20%", "mm")
    assert [(amount.value, amount.written) for amount in amounts] == [(10, "1 cm")]


def test_passages_join_broken_lines_and_lose_no_word():
    text = "Findings: The cyst in the left kidney measures. about 12 mm. No stones. " + "word " * 200
    passages = split_passages(ClinicalReport("", [("", text)]))
    assert passages[0].text == "Findings: The cyst in the left kidney measures about 12 mm."
    assert " ".join(passage.quote for passage in passages) == text.strip()
    assert max(len(passage.text) for passage in passages) <= LONGEST_PASSAGE

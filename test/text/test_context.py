import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.text.context import context_at
from dragon_baseline.text.splitting import sentence_spans

TERM = re.compile(r"\{([-?]*)([^}]+)\}")  # `-` marks a term that is denied, and `?` one that is doubted

FORMS = [
    "{-Pneumothorax}: No",
    "{-Pleural effusion}: Negative",
    "{-PNEUMOTHORAX}: NONE SEEN.",
    "{-Pneumothorax} - no",
    "{-Pneumothorax} \u2013 nil",
    "{-Pneumothorax}\tN",
    "{-Pneumothorax}\tNo\t{Effusion}\tsmall",
    "{-Pneumothorax} = false",
    "{-Pneumothorax}? No.",
    "{-Pneumothorax} negative",
    "{-Perineural invasion}: Not identified",
    "{-Margins} ....... absent",
    "{-Necrosis} (-), {ulceration} (+)",
    "{Necrosis}: Present",
    "{?Invasion}: Cannot be determined",
    "{?Invasion}: indeterminate",
    "{-Pneumothorax}: No, {Effusion}: Yes, {?Edema}: possible",
    "{-Pneumothorax}: No {Pleural effusion}: small",
    "{Effusion}: small left, {-pneumothorax}: no",
    "{Effusion}: small left {-Pneumothorax}: no",
    "{-Consolidation}, {-effusion} or {-pneumothorax}: none",
    "{-Pneumothorax}: [ ] Yes [x] No",
    "{Pneumothorax}: \u2612 Yes \u2610 No",
    "[ ] {-Pneumothorax} [X] {Effusion}",
    "Targets: none new, {spleen} 11 cm {-Extranodal}: none",
    "{Lungs}: No {-consolidation}",
    "{Effusion}: no change",
    "{Nodule}: 3 cm, no {-calcification}",
    "{-Pleural effusion}: No large {-effusions}.",
    "{-Pneumothorax}: nein",
    "{-Effusion} (Y/N): N",
    "{-Effusion}: Negative bilaterally.",
    "{-Pneumothorax}: No evidence of.",
    "{-Cardiomegaly}: 0, {Nodule}: 0.5 cm, {?Edema}: N/A",
    "Is there a {-pneumothorax}? No, there is not.",
]
CONTRACTIONS = [
    *(f"Can{mark}t exclude {{?pneumonia}}" for mark in ("'", "\u2019", "\u2018", "`", "\u00b4", "\u02bc", "")),
    "{?Pneumonia} can\u2019t be ruled out.",
    "{?Pneumonia} ISN'T EXCLUDED",
    "A {-pneumothorax} isn\u2019t seen.",
    "I don't see a {-fracture}.",
    "The {effusion} hasn't resolved.",
    "We couldn\u2019t entirely rule out a {?mass}.",
]
HEDGES_WITH_A_NEGATION = [
    "Cannot completely exclude {?pneumonia}.",
    "{?Pneumonia} cannot definitely be excluded",
    "Cannot r/o {?pneumonia}.",
    "Unable to rule out {?pneumonia}.",
    "This does not exclude a {?fracture}.",
    "A small {?effusion} is difficult to exclude.",
    "{?Pneumonia} has not been ruled out.",
    "{?Pneumonia} is not unlikely.",
    "{?Edema} can neither be confirmed nor excluded.",
    "It is not clear whether there is an {?effusion}.",
    "No {-effusion}, cannot exclude {?pneumonia}.",
    "No {-effusion}, {?pneumonia} cannot be excluded.",
    "No definite {-?fracture}.",
    "A {-?nodule} is not clearly seen.",
    "{?Pneumonie} niet uit te sluiten.",
    "Ein {?Infiltrat} ist nicht sicher auszuschließen.",
]
SCOPES = [
    "No {-consolidation}, {-effusion} or {-pneumothorax}.",
    "Negative for {-malignancy}, but positive for {dysplasia}.",
    "The margins are free of {-tumor}.",
    "{Cardiomegaly}, {-pneumothorax} is not seen.",
    "{-Edema}, {-effusion} and {-consolidation} have resolved.",
    "Left {-effusion}, now resolved.",
    "The {effusion} has partially resolved.",
    "No significant interval change in the {mass}.",
    "An {opacity}, not seen on the prior study.",
    "The {-opacity} is not seen on this study.",
    "Possible {?edema}, no {-effusion}.",
    "No {-effusion}, possible {?edema}.",
    "No {-opacity} suspicious for {-pneumonia}.",
    "Suggestive of {?pneumonia} with an {effusion}.",
    "The {opacity} is likely {?atelectasis}.",
    "Non-small cell {carcinoma}, ER-negative {tumor}.",
    "A {-mass} is not     seen.",
    "No {-mass} is    present.",
    "{-Invasion}: No definitive histologic evidence",
    "Nothing to suggest {-pneumonia}.",
    "{?Pneumonia} is less favoured.",
    "The suspicion of a {-?mass} is not confirmed.",
    "A.e. {?Narbe}.",
    "Ein {-?Tumor} ist unwahrscheinlich.",
    "Geen {-pneumothorax}, wel {pleuravocht}.",
    "Keine {-Blutung}, V.a. {?Infarkt}.",
    "{-Erguss} nicht nachweisbar.",
    "Pas d'{-épanchement}.",
]


@pytest.mark.parametrize("marked", [*FORMS, *CONTRACTIONS, *HEDGES_WITH_A_NEGATION, *SCOPES])
def test_what_a_sentence_says_of_its_terms(marked):
    sentence = TERM.sub(r"\2", marked)
    for term in TERM.finditer(marked):
        start = len(TERM.sub(r"\2", marked[: term.start()]))
        said = context_at(sentence, start, start + len(term[2]))
        assert (said.negated, said.uncertain) == ("-" in term[1], "?" in term[1]), term[2]


def test_no_cue_reaches_into_another_clause():
    assert context_at("No mass, small effusion", 15, 23).negated
    assert not context_at("No mass, small effusion", 15, 23, (7,)).negated


def test_an_answer_stays_with_its_question():
    text = "Pneumothorax? No. Effusion:\nNegative\nEdema? No mass is seen."
    statements = [text[start:end] for start, end in sentence_spans(text)]
    assert statements == ["Pneumothorax? No.", "Effusion:\nNegative", "Edema?", "No mass is seen."]


@given(st.lists(st.sampled_from(["no", "No", ":", ",", "-", "?", "[ ]", "(-)", "can't", "İ", "\t", "x", "absent"])))
def test_any_text_has_an_answer_at_each_place(words):
    text = " ".join(words)
    assert all(context_at(text, start, start + 1) < 256 for start in range(len(text) + 1))

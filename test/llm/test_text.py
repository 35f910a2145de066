"""Tying phrases to a report, and reading a guideline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.errors import InputError
from dragon_baseline.llm.grounding import Finder, PhraseMatch
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.settings import Settings

REPORT = "Patiënt: 5 mm links, 5 mm rechts"


@pytest.mark.parametrize(
    ("text", "phrase", "match"),
    [
        (REPORT, "5 mm rechts", PhraseMatch(21, 32, exact=True)),
        (REPORT, "5mm  Rechts.", PhraseMatch(21, 32, exact=False)),
        (REPORT, "patient", PhraseMatch(0, 7, exact=False)),
        (REPORT, "5 mm rechtsboven", None),
        (REPORT, "5 mm recht", None),
        (REPORT, "", None),
        ("15 mm en 2,5 mm", "5 mm", None),
        ("Cyste, cyste", "cyste", PhraseMatch(7, 12, exact=True)),
    ],
)
def test_a_phrase_is_found_as_whole_words(text, phrase, match):
    assert Finder(text).find(phrase) == match


@given(st.text("ab ,.5ë\u0308\nß", max_size=30), st.text("ab ,.5ë\u0308\nß", max_size=4))
def test_only_the_phrase_itself_is_called_exact(text, phrase):
    for match in Finder(text).find_all(phrase):
        assert match.exact == (text[match.start : match.end] == phrase)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_tasks_guideline_is_found_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "task1.TXT").write_text("Patiënt\r\ncyste ±3 mm\r\n", encoding=encoding)
    settings = Settings(guideline_folder=tmp_path)
    assert find_guideline(settings, "Task1") == "Patiënt\ncyste ±3 mm"
    assert find_guideline(settings, "Task2") == ""


def test_a_missing_or_empty_guideline_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        find_guideline(Settings(guideline=tmp_path / "rules.txt"), "Task1")
    (tmp_path / "rules.txt").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        find_guideline(Settings(guideline="rules.txt", model_folders=[str(tmp_path)]), "Task1")

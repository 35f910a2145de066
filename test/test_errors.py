import pytest

from dragon_baseline.errors import describe_crash, printable
from dragon_baseline.settings import misspelt_variables


def crash_of(function):
    try:
        function()
    except Exception as error:
        return describe_crash(error)


@pytest.mark.parametrize("function", [lambda: {}["Jan Jansen"], lambda: float("Jan Jansen")])
def test_a_crash_names_its_files_and_lines_but_quotes_no_report(function):
    assert "Jansen" not in crash_of(function)
    assert crash_of(function).count("test/test_errors.py:") == 2


@pytest.mark.slow
def test_a_crash_keeps_a_message_that_cannot_hold_a_report(tmp_path):
    import torch

    assert "shapes cannot be multiplied" in crash_of(lambda: torch.nn.Linear(2, 2)(torch.ones(3)))
    assert "No module named 'absent'" in crash_of(lambda: __import__("absent"))
    assert "absent: No such file" in crash_of((tmp_path / "absent").read_text)


def test_escape_codes_stay_text():
    assert printable("\x1b[2Jgraad é\x9b\n") == "\\x1b[2Jgraad é\\x9b\n"


def test_a_misspelt_variable_gets_a_message(monkeypatch):
    monkeypatch.setenv("DRAGON_LLM_KEY", "secret")
    monkeypatch.setenv("DRAGON_TIMELIMIT", "60")
    (message,) = misspelt_variables()
    assert "DRAGON_TIMELIMIT" in message and "Did you mean DRAGON_TIME_LIMIT?" in message

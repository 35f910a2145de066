import pytest
from typer.testing import CliRunner

from dragon_baseline.cli import app

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def dragon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0

    return run


def test_the_evaluation_page_plots_both_results_and_lists_the_changes(dragon, tmp_path, browser_page):
    for name, answers in {"truth": "yes no yes", "without": "yes yes yes", "with": "yes no yes"}.items():
        lines = map(",".join, zip(("a", MARKUP, "c"), answers.split(), strict=True))
        (tmp_path / f"{name}.csv").write_text("\n".join(["id,aneurysm", *lines]))
    dragon("evaluate truth.csv without.csv with.csv --schema stroke-ct --html page.html")
    browser_page.goto((tmp_path / "page.html").as_uri())
    without, with_guideline = (browser_page.locator(f".mark.r{n} circle").first.bounding_box()["x"] for n in (0, 1))
    assert without < with_guideline
    assert browser_page.locator(".mark line").count() == 2 * 2 * 3
    assert browser_page.locator("table").last.locator("td").first.inner_text() == MARKUP
    assert browser_page.locator("script").count() == 0


def test_the_timeline_joins_the_studies_of_an_episode(dragon, tmp_path, browser_page):
    texts = [f"Left effusion {MARKUP}. No mass.", "Stable left effusion.", "No effusion.", "Possible left effusion."]
    lines = (f"{MARKUP},2024-01-0{day},{text}" for day, text in enumerate(texts, start=1))
    (tmp_path / "in.csv").write_text("\n".join(["who,day,text", *lines]))
    dragon("extract in.csv out.csv --schema lunguage --text text --patient who --date day --html page.html")
    browser_page.goto((tmp_path / "page.html").as_uri())
    marks = browser_page.locator("section circle").all()
    assert [mark.get_attribute("class") for mark in marks] == ["present", "present", "absent", "tentative"]
    assert browser_page.locator("section .episode").count() == 1
    assert MARKUP in marks[0].text_content() and browser_page.locator("h2").text_content() == MARKUP
    assert "Only ever absent: mass." in browser_page.locator("section").text_content()
    assert browser_page.locator("script").count() == 0

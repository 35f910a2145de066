"""In Chromium: every saved answer was seen, and nothing that a reader did is lost."""

import unicodedata
from contextlib import closing

import pytest
from playwright.sync_api import expect
from reader import look, press_for_next, report_id, shown
from sources import table_of

from dragon_baseline.fields.number import Number
from dragon_baseline.fields.phrases import Phrases
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.study import Study

pytestmark = pytest.mark.slow


@pytest.fixture
def open_desk(tmp_path, serve, tabs):
    """A study of these fields. The page gets `suggestions` for every report, so that no model has to learn them."""

    def open_page(fields, suggestions=None, text="A report."):
        create_study(tmp_path / "study", table_of(["text"], [[f"{text} {at}"] for at in range(30)]), ["text"])
        with closing(Study(tmp_path / "study")) as study:
            Loop(study).set_fields(Schema(fields=fields), "Anna")
        page = tabs(serve(tmp_path / "study")[1])

        def suggest(route):
            content = route.fetch().json()
            content["report"]["suggestions"] = suggestions or {}
            route.fulfill(json=content)

        page.locator(".desk").wait_for()
        page.route("**/api/next", suggest)
        page.reload()
        look(page)
        return page

    return open_page


def saved(folder):
    with closing(Study(folder / "study")) as study:
        return list(study.answers.values())


def findings(count):
    return {f"finding number {at}": YesNo.of("A guideline that is a whole sentence long.") for at in range(count)}


def test_a_second_press_or_click_never_answers_the_next_report(open_desk, tmp_path):
    page = open_desk(findings(1), {"finding number 0": True})
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    save = page.get_by_role("button", name="Save")
    for count, act in enumerate([lambda: page.keyboard.press("Enter"), save.click, lambda: page.keyboard.press("s")]):
        before = report_id(page)
        act()
        expect(page.locator(".desk")).not_to_have_attribute("data-report", str(before))
        page.clock.run_for(300)
        act()
        page.wait_for_timeout(200)
        assert len(saved(tmp_path)) == count + 1
        page.clock.run_for(1000)
    assert [(own.accepted, own.skipped) for own in saved(tmp_path)] == [(["finding number 0"], False)] * 2 + [
        ([], True)
    ]


def test_twenty_findings_fit_on_a_laptop_and_take_few_keys(open_desk, tmp_path):
    page = open_desk(findings(20))
    for field in page.locator(".field").all():
        expect(field).to_be_in_viewport(ratio=1)
    for keys in ("r", "dr"):
        page.keyboard.type(keys)
        press_for_next(page, "Enter")
    normal, other = saved(tmp_path)
    assert (list(normal.values.values()), normal.accepted) == ([False] * 20, [])
    assert [name for name, value in other.values.items() if value] == ["finding number 2"]


def test_suggestions_below_the_screen_are_shown_before_they_are_saved(open_desk, tmp_path):
    page = open_desk(fields := findings(35), dict.fromkeys(fields, False))
    page.keyboard.press("Enter")
    expect(page.locator("aside footer")).to_contain_text("had not been on the screen")
    assert saved(tmp_path) == []
    expect(page.locator(".field").last).to_be_in_viewport()
    look(page)
    press_for_next(page, "Enter")
    assert saved(tmp_path)[0].accepted == list(fields)


def test_a_typed_number_is_read_whole_and_never_mixed_with_the_suggestion(open_desk, tmp_path):
    page = open_desk({"size": Number.of("x", unit="mm")}, {"size": 12.5})
    for keys in (" 12", "n/a", "1,2 cm", " "):
        page.keyboard.type(keys)
        press_for_next(page, "Enter")
    page.keyboard.type("max 12\n")
    expect(page.get_by_role("group", name="size").get_by_role("alert")).not_to_be_empty()
    assert [(own.values["size"], own.accepted) for own in saved(tmp_path)] == [
        *[(12, []), (None, []), (12, []), (12.5, ["size"])]
    ]


def test_a_draft_outlasts_other_screens_a_reload_back_and_skip(open_desk, tmp_path):
    text = "Un épanchement pleural gauche."
    page = open_desk({"effusion": YesNo.of("x"), "where": Phrases.of("x")}, text=text)
    page.keyboard.type("yn")
    press_for_next(page, "Enter")
    report, phrase = report_id(page), unicodedata.normalize("NFD", "épanchement pleural")
    page.keyboard.type("yp")
    page.keyboard.insert_text(phrase)
    page.get_by_label("Note").fill("Ask Ben")

    def go_on_after(*steps):
        for step in steps:
            page.evaluate("document.activeElement.blur()")
            press_for_next(page, step) if len(step) == 1 else page.get_by_role("link", name=step, exact=True).click()
            look(page) if step in "bs" else None
        expect(page.get_by_label("Note")).to_have_value("Ask Ben")
        expect(page.get_by_label("Phrase to mark")).to_have_value(phrase)
        expect(page.get_by_role("button", name="Yes")).to_have_attribute("aria-pressed", "true")
        assert report_id(page) == report

    go_on_after("Progress", "Label")
    go_on_after("/", "Label")
    page.reload()
    go_on_after()
    go_on_after("b", "s")
    look(page)
    go_on_after("s", "b")
    page.get_by_label("Phrase to mark").press("Enter")
    page.keyboard.type("pleural gauche\n")
    press_for_next(page, "Enter")
    assert [text[slice(*span)] for span in saved(tmp_path)[-1].values["where"]] == [
        *("épanchement pleural", "pleural gauche")
    ]


def test_an_unsaved_guideline_stays_and_a_typo_is_mended_with_its_answers(serve, tabs, make_pile):
    pile = make_pile(20, ["wear"])
    pile.answer(1, wear="mild")
    page = tabs(serve(pile.folder)[1])
    page.get_by_role("link", name="Fields").click()
    page.get_by_label("Guideline").fill("Only the neck")
    page.get_by_role("link", name="Progress").click()
    page.reload()
    page.get_by_role("link", name="Fields").click()
    expect(page.get_by_label("Guideline")).to_have_value("Only the neck")
    page.get_by_label("Name").fill("neck")
    page.get_by_label("Choices").fill("slight\nsevere")
    page.get_by_role("button", name="Save and label").click()
    page.get_by_role("button", name="Move them").click()
    expect(page.get_by_role("group", name="neck")).to_contain_text("Only the neck")
    assert saved(pile.folder.parent)[0].values == {"neck": "slight"}


def test_each_reader_has_a_name_and_a_report_of_their_own(serve, tabs, make_pile):
    pile = make_pile(20, ["effusion"])
    link = serve(pile.folder)[1]
    anna, ben = tabs(link), tabs(link, "Ben")
    assert shown(anna) != shown(ben)
    again = tabs(link, "Ben")
    assert shown(again) == shown(ben)
    for page in (anna, again):
        page.keyboard.press("y")
        press_for_next(page, "Enter")
    assert [own.reader for own in saved(pile.folder.parent)] == ["Anna", "Ben"]
    ben.get_by_role("link", name="Reports").click()
    expect(ben.locator(".entry", has_text="Anna")).to_contain_text("answers hidden")
    expect(ben.locator(".entry", has_text="Ben")).to_contain_text("effusion: yes")

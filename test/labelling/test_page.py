"""The real command, with its page in Chromium. The server only ever listens on 127.0.0.1."""

import http.client
import json
import re
import signal
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from reader import PATIENCE, look, press_for_next, shown

from dragon_baseline.errors import InputError
from dragon_baseline.labelling.finishing import FinishOptions
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.workspace import Workspace
from dragon_baseline.models.description import read_description
from dragon_baseline.settings import load_settings
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import write_rows

pytestmark = pytest.mark.slow
MARKUP = " <img src=x onerror=alert(1)>"


def answer_by_keys(page, text, values):
    keys = page.keyboard
    keys.press("y" if values["effusion"] else "n")
    keys.press({"mild": "1", "severe": "2", None: "n"}[values["wear"]])
    keys.type(f"{values['size'] or 'n'}\n")
    keys.press("n")
    for start, end in values["devices"]:
        keys.type(f"p{text[start:end]}\n")
    press_for_next(page, "Enter")


def test_from_an_excel_file_without_labels_to_the_finished_sheet(serve, tabs, invented, tmp_path):
    truth = {text + MARKUP: values for text, values in invented(120, share=0.4).items()}
    write_rows(tmp_path / "reports.xlsx", ["id", "report"], [[f"{at:03}", text] for at, text in enumerate(truth)])
    process, link = serve(
        tmp_path / "reports.xlsx", tmp_path / "study", "--text=report", "--learners=sparse", "--set=seed=0"
    )
    page = tabs(link)

    for name, kind in {"effusion": "yes/no", "wear": "choice", "size": "number", "devices": "phrases"}.items():
        if name != "effusion":
            page.get_by_role("button", name="Add a field").click()
        form = page.locator(".field-form").last
        form.get_by_label("Name").fill(name)
        form.get_by_label("Type").select_option(kind)
    page.get_by_role("button", name="Start labelling").click()
    expect(page.locator(".problem")).to_contain_text("wear: a choice needs")
    page.get_by_label("Choices").fill("mild\nsevere")
    page.get_by_role("button", name="Start labelling").click()

    first = shown(page)
    assert "#" + link.split("#")[1] not in page.url
    look(page)
    page.keyboard.press("Enter")
    expect(page.get_by_role("group", name="effusion")).to_contain_text("This needs an answer")
    answer_by_keys(page, first, truth[first])
    press_for_next(page, "b")
    assert shown(page) == first
    page.keyboard.type("mseen twice")
    press_for_next(page, "Enter")
    labelled = [first]
    while len(labelled) < 40:
        labelled.append(shown(page))
        answer_by_keys(page, labelled[-1], truth[labelled[-1]])

    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#status")).not_to_have_class("learning", timeout=PATIENCE)
    expect(page.get_by_role("region", name="wear")).to_contain_text(
        re.compile("It finds.*95% interval.*Tested on [5-8]")
    )
    page.keyboard.press("l")
    labelled.append(shown(page))
    expect(page.locator(".suggested-tag:visible")).to_have_count(4)
    answer_by_keys(page, labelled[-1], truth[labelled[-1]])
    # The picks depend on when the model learned. The full model needs 20 sizes besides those of the test reports.
    while sum(bool(truth[text]["size"]) for text in labelled) < 20 + len(labelled) / 5 + 2:
        labelled.append(shown(page))
        answer_by_keys(page, labelled[-1], truth[labelled[-1]])

    # A second reader selects a word with the mouse, after an emoji, and the difference is settled.
    page.get_by_role("link", name="Check").click()
    page.get_by_role("button", name="Label as second reader").click()
    page.keyboard.type("Ben\n")
    twice = shown(page)
    expect(page.locator(".option[aria-pressed=true], .option.suggested, mark")).to_have_count(0)
    page.keyboard.type("nnn\n")
    page.locator(".text p").evaluate(
        """({ firstChild: text }) => {
            const at = text.data.indexOf("weeks");
            getSelection().setBaseAndExtent(text, at + 1, text, at + 3);
        }"""
    )
    page.locator(".page").dispatch_event("mouseup")
    press_for_next(page, "Enter")
    page.get_by_role("link", name="Check").click()
    page.get_by_role("region", name="Differences to settle").get_by_role("link").click()
    expect(page.get_by_role("group", name="devices")).to_contain_text("Ben says weeks")
    look(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is left to settle")).to_be_visible()
    assert twice in labelled

    page.keyboard.press("/")
    page.get_by_role("searchbox").fill("SEEN twice")
    expect(page.locator(".entry")).to_have_count(1)

    page.get_by_role("link", name="Finish").click()
    page.get_by_role("button", name="Finish").click()
    page.locator("table, .notice").first.wait_for()
    expect(page.locator("tbody tr")).to_have_count(4, timeout=1000)
    assert "No model" not in page.locator("table").inner_text()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the sheet").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    sheet = open_table(tmp_path / "labels.xlsx")
    rows = [dict(zip(sheet.columns, row.cells, strict=True)) for row in sheet.rows()]
    assert [row["report"] for row in rows] == list(truth)
    right = {"person": [], "model": []}
    for row in rows:
        text, values = row["report"], truth[row["report"]]
        wanted = {
            "effusion": "yes" if values["effusion"] else "no",
            "wear": values["wear"] or "not stated",
            "size": str(values["size"] or ""),
            "devices": json.dumps([text[start:end] for start, end in values["devices"]]),
        }
        for name, cell in wanted.items():
            assert row[f"{name}_source"] == ("person" if text in labelled else "model")
            right[row[f"{name}_source"]].append(row[name] == cell)
    assert all(right["person"]) and sum(right["model"]) > 0.9 * len(right["model"])
    test_reports = Study(tmp_path / "study").test_reports
    tested = [text for report, text in enumerate(truth, start=1) if report in test_reports and text in labelled]
    assert 0 < read_description(tmp_path / "study" / "model").figures[0].score.reports <= len(tested)

    process.send_signal(signal.SIGINT)
    assert (process.communicate()[0].strip(), process.returncode) == (
        "Every answer is saved at once. Press Ctrl-C to stop.",
        0,
    )


def test_a_killed_server_two_tabs_and_requests_from_elsewhere(serve, tabs, make_pile):
    pile = make_pile(20, ["effusion"])
    process, link = serve(pile.folder)
    port = urlsplit(link).port
    with pytest.raises(InputError, match="open in another"):
        Workspace(pile.folder, FinishOptions(load_settings()))

    def get(path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            return response.status

    signed = {"Authorization": f"Bearer {link.rpartition('.')[2]}"}
    assert get("/api/reports/1?reader=Anna", **signed) == 200
    assert get("/api/reports/1") == get("/api/reports/1", Authorization="Bearer wrong") == 401
    assert get("/api/reports/1", **signed, Host=f"other.test:{port}") == 403
    assert get("/api/reports/1", **signed, Origin="http://other.test") == 403
    assert (get("/api/reports/999?reader=Anna", **signed), get("/study.sqlite")) == (400, 404)
    server = psutil.Process(process.pid)
    assert {own.laddr.ip for own in server.net_connections()} == {"127.0.0.1"}

    one, other = tabs(link), tabs(link)
    report = int(one.locator(".desk").get_attribute("data-report"))
    assert shown(one) == shown(other)
    one.keyboard.press("y")
    press_for_next(one, "Enter")
    other.keyboard.press("n")
    other.keyboard.down("Enter")
    expect(other.get_by_role("dialog")).to_contain_text("effusion: yes")
    for _ in range(5):  # The key is still held, and repeats.
        other.keyboard.down("Enter")
    other.keyboard.up("Enter")
    other.get_by_role("button", name="Save mine").click()
    expect(other.locator(".desk")).not_to_have_attribute("data-report", str(report))

    waiting, children = int(one.locator(".desk").get_attribute("data-report")), server.children()
    process.kill()
    one.keyboard.type("y\n")
    expect(one.locator("#banner")).to_contain_text("cannot be reached")
    expect(one.locator(".desk")).to_have_attribute("data-report", str(waiting))
    _, link = serve(pile.folder, port=port)
    expect(one.locator("#banner")).to_contain_text("not signed in")
    tabs(link)
    expect(one.locator(".desk")).not_to_have_attribute("data-report", str(waiting))
    study = Study(pile.folder)
    assert [answer.values["effusion"] for answer in study.history(report) + study.history(waiting)] == [
        True,
        False,
        True,
    ]
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 30)[1])

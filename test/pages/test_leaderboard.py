import pytest
from suites import SECRET, command, edit, small_suite, write_entry

from dragon_baseline.task.predictions import PREDICTIONS_FILE

NAME, TASK = "<script>document.title = 'ran'</script>", '"><img src=x onerror=alert(1)>'


@pytest.mark.slow
def test_the_page_stands_alone_and_names_stay_text(tmp_path, browser_page):
    suite, page = small_suite(tmp_path / "<b>suite", [TASK, "plain"]), tmp_path / "board.html"
    rules = [lambda number, job: number % 2, lambda number, job: number % 3, lambda number, job: 0.5]
    folders = [write_entry(suite, tmp_path / str(index), rule) for index, rule in enumerate(rules)]
    edit(folders[2] / "plain-fold0" / PREDICTIONS_FILE, list.pop)
    names = [word for name in (NAME, "</svg><b>second", "third") for word in ("--name", name)]
    assert command("compare", suite.folder, *folders, *names, "--html", page).returncode == 0

    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(page.as_uri())
    assert requests == [page.as_uri()]
    assert browser_page.locator("script, img, b").count() == 0
    assert browser_page.title() == "Leaderboard: <b>suite"
    assert browser_page.locator("#ranking td.name").all_inner_texts() == [NAME, "</svg><b>second", "third"]
    assert browser_page.locator("#tasks tbody td").first.inner_text().splitlines()[0] == TASK
    assert "a uid is missing" in browser_page.locator("details").inner_text()
    leader, second = (dot.bounding_box() for dot in browser_page.locator("svg").first.locator("circle").all())
    assert leader["x"] > second["x"]
    assert not any(private in page.read_text() for private in (SECRET, "plain-test", str(tmp_path)))

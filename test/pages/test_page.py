import jinja2
import pytest

from dragon_baseline.pages.page import write_page


@pytest.mark.slow
def test_the_shell_lets_no_script_run(tmp_path, browser_page):
    path = tmp_path / "page.html"
    write_page(path, "base.html")
    path.write_text(path.read_text().replace("<main>", "<main><script>document.title = 'ran'</script>"))
    browser_page.goto(path.as_uri())
    assert browser_page.locator("script").count() == 1
    assert browser_page.title() == ""


def test_a_missing_template_leaves_nothing_behind(tmp_path):
    with pytest.raises(jinja2.TemplateNotFound):
        write_page(tmp_path / "page.html", "missing.html")
    assert list(tmp_path.iterdir()) == []

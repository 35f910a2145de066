"""The docs are true: their commands work, their links lead somewhere, and the reference pages are current.

The `dragon` lines in a page's shell blocks run in order, in an empty folder, with the sparse learner alone. A block
that cannot run here has `<!-- not run: REASON -->` above it, and its commands are only parsed.
"""

import contextlib
import re
import runpy
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from suites import command
from typer import Exit
from typer.core import TyperGroup
from typer.main import get_command

from dragon_baseline.cli import app
from dragon_baseline.cli.options import with_assignments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OTHERS = [page for page in PAGES if page.name != "tutorial.md"]  # which test/models/test_api.py runs
REFERENCE = runpy.run_path(ROOT / "scripts/write_reference.py")["PAGES"]
GROUP = get_command(app)
BLOCK = re.compile(r"(<!-- not run: .+ -->\s*)?^ *```(\w*)\n((?s:.*?))^ *```", re.MULTILINE)
# These would reach a container engine, a cluster or a server of the machine that the tests run on.
REACHES_OUT = re.compile(r"check-image|--image|--slurm|--llm|llm_url|DRAGON_LLM|hf:")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass
class ShownCommand:
    line: str
    variables: dict[str, str]
    words: list[str]
    output_file: str | None
    runs: bool


def commands_in(text):
    for mark, language, block in BLOCK.findall(text):
        if language not in ("bash", "sh", "shell", "console"):
            continue
        for line in block.replace("\\\n", " ").splitlines():
            if not re.match(r"\s*(\$ )?(\w+=\S* +)*(\S*/)?dragon( |$)", line):
                continue
            words, variables = shlex.split(line.strip().removeprefix("$ "), comments=True), {}
            while "=" in words[0]:
                name, value = words.pop(0).split("=", 1)
                variables[name] = value
            end = words.index(">") if ">" in words else len(words)
            yield ShownCommand(line, variables, words[1:end], next(iter(words[end + 1 :]), None), runs=not mark)


def parse(words):
    """Raise if the command line would refuse these words. Nothing is run."""
    found, words = GROUP, list(words)
    while isinstance(found, TyperGroup) and words and not words[0].startswith("-"):
        found = found.commands[words.pop(0)]
    with contextlib.suppress(Exit):  # after --help or --version
        given = found.make_context("dragon", words).params
        with_assignments({}, given.get("assignments") or [])


def test_commands_are_found_and_wrong_ones_are_noticed():
    text = (
        "```text\ndragon no\n```\n<!-- not run: why -->\n```bash\npip install\nA=1 dragon plan \\\n 'a b' > c # d\n```"
    )
    (found,) = commands_in(text)
    assert (found.variables, found.words, found.output_file, found.runs) == ({"A": "1"}, ["plan", "a b"], "c", False)
    for wrong, cause in (
        ("plan", "(?i)missing"),
        ("plan a --fast", "--fast"),
        ("plan a --set fast=1", "fast"),
        ("fly", "fly"),
    ):
        with pytest.raises(Exception, match=cause):
            parse(wrong.split())


@each_page
def test_the_command_line_knows_every_command_that_a_page_shows(page):
    for shown in commands_in(page.read_text(encoding="utf-8")):
        print(shown.line)
        parse(shown.words)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in OTHERS if any(own.runs for own in commands_in(page.read_text(encoding="utf-8")))],
    ids=lambda page: page.name,
)
def test_the_commands_of_a_page_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGON_LEARNERS", "sparse")
    for name, module in list(sys.modules.items()):  # The time that the tests have taken must not count against a limit.
        if name.startswith("dragon_baseline.cli.") and hasattr(module, "process_start"):
            monkeypatch.setattr(module, "process_start", time.monotonic)
    for shown in commands_in(page.read_text(encoding="utf-8")):
        if not shown.runs:
            continue
        assert not REACHES_OUT.search(shown.line), f"put <!-- not run: REASON --> above the block with: {shown.line}"
        # The shell would expand a pattern such as results/*.
        words = [
            own for word in shown.words for own in (sorted(map(str, Path().glob(word))) if "*" in word else [word])
        ]
        with monkeypatch.context() as patch:
            for name, value in shown.variables.items():
                patch.setenv(name, value)
            result = command(*words)
        assert result.returncode == 0, f"{shown.line}\n{result.stdout}{result.stderr}"
        if shown.output_file:
            Path(shown.output_file).write_text(result.stdout, encoding="utf-8")


@each_page
def test_the_links_of_a_page_lead_somewhere(page):
    def prose(path):
        return BLOCK.sub("", path.read_text(encoding="utf-8"))

    def exists(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
        return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not exists(link)] == []


@pytest.mark.parametrize("name", REFERENCE)
def test_a_reference_page_is_current(name):
    is_current = (ROOT / "docs" / name).read_text(encoding="utf-8") == REFERENCE[name]()
    assert is_current, "run: python scripts/write_reference.py"

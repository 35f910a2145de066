"""`dragon import`, and what participants can learn from the suite that it writes."""

import json

import pytest
from sklearn.metrics import roc_auc_score
from typer import Typer
from typer.testing import CliRunner

from dragon_baseline.cli.tables import commands
from dragon_baseline.errors import InputError
from dragon_baseline.tables.writing import write_rows
from dragon_baseline.task.files import read_job
from dragon_baseline.task.suite import JobName, Suite

COLUMNS = ["number", "patient", "text", "summary", "sorted", "mixed", "first_visit", "second_visit", "spans"]


@pytest.fixture
def add_task(tmp_path):
    """A function that imports a column of one table into one suite, and gives what the command printed."""
    rows = []
    for row in range(200):
        mixed, spans = "yes" if row * row % 7 < 2 else "no", '[[0, 6, "word"]]'
        visits = [mixed, ""] if row % 2 else ["", mixed]
        rows.append([row, f"p{row // 2}", f"Report {row}.", f"Summary {row}", row >= 100, mixed, *visits, spans])
    write_rows(tmp_path / "table.csv", COLUMNS, rows)
    app = Typer()
    app.add_typer(commands)

    def add(label, *flags, text="text"):
        arguments = ["import", tmp_path / "table.csv", tmp_path / "suite", "--text", text, "--label", label, *flags]
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return add


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path / "suite")


def key_of(suite, task):
    return json.loads((suite.folder / "ground-truth/keys" / f"{task}.json").read_text())["cases"]


def patients_tested(suite, task):
    """By the texts in the job's own files, and not by the key."""
    job = read_job(suite.job_folder(JobName(task, 0)))
    return {int("".join(filter(str.isdigit, "".join(case.parts)))) // 2 for case in job.test}


def test_a_suite_is_blinded_and_never_overwritten(add_task, suite):
    add_task("mixed")
    jobs = [read_job(suite.job_folder(name)) for name in suite.jobs()]
    truth = json.loads(suite.truth_file("mixed").read_text())
    assert all([case.uid for case in job.test] == [case["uid"] for case in truth] for job in jobs)
    assert sum(len(job.validation) for job in jobs) + len(truth) == 200
    assert "target" not in (suite.job_folder(suite.jobs()[0]) / "nlp-test-dataset.json").read_text()
    with pytest.raises(InputError, match="has a task 'mixed' already"):
        add_task("mixed")
    add_task("mixed", "--task", "again")
    assert json.loads(suite.scoring_file.read_text()) == {"mixed": {"metric": "auc"}, "again": {"metric": "auc"}}


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ("sorted", "mixed", "text"),
        ("sorted", "spans", "text"),  # as words
        ("sorted", "mixed", "summary"),  # no text is shared
        ("first_visit", "second_visit", "text"),  # no row is shared
    ],
)
def test_tasks_of_one_table_share_their_test_patients(add_task, suite, first, second, text):
    add_task(first, "--group", "patient")
    assert "stay on the same side" in add_task(second, "--group", "patient", "--seed", 5, text=text)
    assert patients_tested(suite, first) == patients_tested(suite, second)


def test_a_suite_without_keys_is_matched_by_its_texts(add_task, suite):
    add_task("sorted", "--group", "patient")
    (suite.folder / "ground-truth/keys/sorted.json").unlink()
    add_task("mixed")
    assert patients_tested(suite, "sorted") == patients_tested(suite, "mixed")


def test_a_side_that_cannot_be_kept_gets_a_warning(add_task):
    add_task("sorted", "--group", "none")
    assert "in the test part of one task of this suite and labelled in another" in add_task(
        "mixed", "--group", "patient"
    )


@pytest.mark.parametrize("flags", [[], ["--id", "number", "--hide-ids"]])
def test_ids_say_nothing_and_the_key_leads_back_to_the_table(add_task, suite, flags):
    assert "Warning" not in add_task("sorted", *flags)
    key = key_of(suite, "sorted")
    ranks = {uid: rank for rank, uid in enumerate(sorted(case["uid"] for case in key))}
    assert 0.4 < roc_auc_score([case["row"] >= 102 for case in key], [ranks[case["uid"]] for case in key]) < 0.6
    rows = {case["uid"]: case["row"] for case in key if case["is_test"]}
    test = read_job(suite.job_folder(JobName("sorted", 0))).test
    assert [case.parts[0] for case in test] == [f"Report {rows[case.uid] - 2}." for case in test]
    assert [case["id"] for case in key] == [str(row) if flags else None for row in range(200)]


def test_own_ids_are_kept_with_a_warning_if_they_follow_the_labels(add_task, suite):
    assert "Warning" not in add_task("mixed", "--id", "number")
    assert "gives labels away" in add_task("sorted", "--id", "number")
    assert {case["uid"] for case in key_of(suite, "sorted")} == set(map(str, range(200)))


def test_the_flags_for_tables_and_labels_reach_the_reader(add_task, suite):
    printed = add_task("mixed", "--text", "summary", "--text-as", "one", "--encoding", "utf-8", "--all-rows")
    assert "'text' and 'summary' are read as one text" in printed
    with pytest.raises(InputError, match="one class only"):
        add_task("first_visit", "--missing", "unsure,no")

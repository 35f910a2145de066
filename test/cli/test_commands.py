import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest
from helpers import dragon, make_job, synthetic_job, write_job
from sheets import command

from dragon_baseline.task.labels import LabelType

JOB = synthetic_job("largest_lesion", cases=60)


@pytest.fixture
def job(tmp_path):
    return write_job(JOB, tmp_path / "job")


@pytest.mark.slow
def test_a_plan_can_be_printed_edited_and_followed_quietly(job, tmp_path, small_model):
    planned = dragon("plan", job, "--model", small_model)
    plan = json.loads(planned.stdout)
    recipe = plan["learners"]["encoder"]["encoder-1"]["recipe"]
    assert recipe["reasons"]
    assert recipe["expected_seconds"]["training"] > 0
    recipe["max_epochs"] = 1
    (tmp_path / "plan.json").write_text(json.dumps(plan))

    result = dragon("run", job, tmp_path / "out", "--plan", tmp_path / "plan.json")
    assert (result.returncode, result.stderr, planned.stderr) == (0, "", "")
    record = (tmp_path / "out" / "run.json").read_text()
    assert json.loads(record)["plan"]["learners"]["encoder"]["encoder-1"]["outcome"]["epochs"] == 1
    statuses = {candidate["name"]: candidate["status"] for candidate in json.loads(record)["candidates"]}
    assert statuses == dict.fromkeys(["sparse", "probe", "encoder-1"], "finished")
    assert "\x1b" not in result.stdout
    assert not any(word in record + result.stdout for word in ("laesie", "nodus", "cyste"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "/no/such/model"], "/no/such/model"),
        (["--learners", "magic"], "no learner 'magic'"),
        (["--metric", "auc"], "use rsmape"),
        (["--time-limit", "0"], "time_limit"),
        ([], "nlp-validation-dataset.json: broken JSON"),
    ],
)
@pytest.mark.slow
def test_what_the_user_must_mend_gives_one_line_and_no_output(job, tmp_path, flags, cause):
    if not flags:
        (job / "nlp-validation-dataset.json").write_text('[{"text": "laesie')
    result = dragon("run", job, tmp_path / "out", *flags)
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert "laesie" not in result.stderr
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(job, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "dragon_baseline", "run", job, tmp_path / "out", "--learners", "sparse"]
    with subprocess.Popen(command, stdout=theirs, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        while b"Wrote" not in shown:
            shown += os.read(ours, 4096)
        os.set_blocking(ours, False)
    os.close(ours)
    assert "━" in shown.decode(errors="replace")


@pytest.mark.slow
def test_a_suite_is_generated_benchmarked_and_scored(tmp_path):
    suite, out = tmp_path / "suite", tmp_path / "out"
    assert dragon("synth", suite, "--cases", 120, "--tasks", "entailment,largest", "--folds", "0,1").returncode == 0
    result = dragon("benchmark", suite, out, "--learners", "sparse", "--folds", 1)
    assert (result.returncode, result.stderr) == (0, "")
    used = [json.loads(path.read_text())["plan"]["scoring"] for path in sorted(out.glob("*/run.json"))]
    assert used == [{"metric": "linear_kappa", "epsilon": None}, {"metric": "rsmape", "epsilon": 4}]

    scored = dragon("score", suite, out, "--output", tmp_path / "metrics.json")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics == json.loads((out / "metrics.json").read_text())
    assert f"{metrics['aggregates']['overall']['mean']:.3f}" in scored.stdout

    (suite / "input/Task903_entailment_en-fold1/nlp-test-dataset.json").unlink()
    failed = dragon("benchmark", suite, out, "--learners", "sparse", "--folds", 1, "--tasks", "903")
    assert failed.returncode == 1
    assert "failed with exit code 2" in failed.stdout
    assert "Mean" not in failed.stdout


@pytest.mark.slow
def test_check_describes_the_data_without_loading_torch(job):
    result = dragon("check", job, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "scored by rsmape" in result.stdout
    assert "The job is valid." in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "dragon_baseline.pipeline.run" in imported
    assert "torch" not in imported


@pytest.mark.slow
def test_the_demo_prints_scores_that_beat_a_constant_answer(small_model):
    result = dragon("demo", "--model", small_model, env={**os.environ, "DRAGON_EPOCHS": "1"})
    assert result.stdout.count("encoder-1: finished") == 3
    assert (result.returncode, result.stderr) == (0, "")
    rows = [line.split() for line in result.stdout.splitlines()[-3:]]
    assert [row[1] for row in rows] == ["kappa", "rsmape", "macro_f1"]
    assert all(float(constant) < min(map(float, others)) for _, _, constant, *others in rows)


def test_check_shows_how_a_report_is_read(tmp_path, capsys):
    text = "Indication: tumour?\nFindings:\n- No cyst.\n- Nodule of 9 mm, was 6 mm. \x1b[2J"
    job = write_job(make_job(LabelType.BINARY, [(text, True), ("Normal.", False)]), tmp_path / "job")
    pd.DataFrame({"id": ["a", "b"], "report": ["Normal.", text]}).to_csv(table := tmp_path / "reports.csv", index=False)
    for arguments in [job, "--show", "train0"], [table, "--text", "report", "--show", "b"]:
        assert command("check", *arguments) == 0
        shown = capsys.readouterr().out
        assert "\x1b" not in shown
        assert [line.strip() for line in shown.splitlines()][:10] == [
            *["Question", "Indication: tumour?", "doubted: Indication: tumour", "Findings", "Findings:"],
            *["Entry 1: No cyst.", "denied: cyst", "Entry 2: Nodule of 9 mm, was 6 mm."],
            *["value: 9 mm, of: Nodule", "earlier value: 6 mm, of: Nodule"],
        ]
    assert command("check", table, "--text", "report", "--show", "c") == command("check", table, "--show", "b") == 2
    assert capsys.readouterr().err.splitlines() == [
        f"Error: {table}: no report has the id 'c'",
        "Error: To see how a report of a table is read, pass both --text COL and --show ID",
    ]

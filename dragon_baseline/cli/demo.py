"""The demo: generate three small tasks, train on each, and score."""

import tempfile
import time
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from dragon_baseline import metrics
from dragon_baseline.benchmark.scoring.truth import read_truth
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_table, show_messages
from dragon_baseline.log import logger
from dragon_baseline.pipeline.run import plan_job, run_job
from dragon_baseline.settings import load_settings
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.files import read_job
from dragon_baseline.task.suite import Suite

TASKS = ["worst_finding", "largest_lesion", "findings_ner"]
CASES = 400
# The work is fixed and the time limit is never reached, so a busy machine takes longer and does not lose the encoder.
WORK = {
    "model": ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"],
    "probe": False,
    "layers": 4,
    "epochs": 5.0,
    "batch_size": 8,
    "max_encoders": 1,
    "time_limit": 24 * 3600.0,
}

commands = Typer()


@commands.command()
def demo(
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="The time for each task.  [default: as long as it takes]")
    ] = None,
    model: options.Models = None,
) -> None:
    """Train on three small synthetic tasks and print the scores."""
    given = load_settings(time_limit=time_limit, model=model, strict=True)
    settings = given.model_copy(update={name: own for name, own in WORK.items() if name not in given.model_fields_set})
    rows = []
    with tempfile.TemporaryDirectory() as scratch, show_messages():
        suite = Suite(Path(scratch))
        names = write_suite(suite, choose_tasks(Language.ENGLISH, names=TASKS), cases=CASES, folds=[0], length=0.3)
        jobs = [read_job(suite.job_folder(name)) for name in names]
        logger.info("Loading the encoder; the first time, it is downloaded")
        if "time_limit" in given.model_fields_set:
            # Planning loads the model, so that a slow download does not use up the first task's time.
            plan_job(jobs[0], settings.model_copy(update={"time_limit": WORK["time_limit"]}), started=time.monotonic())
        for job in jobs:
            outcome = run_job(job, suite.folder / job.task.name, settings, started=time.monotonic())
            target, truth = outcome.setup.target, read_truth(suite, job.task.name)
            answering = [c for c in outcome.candidates if c.has_answers]
            answering.sort(key=lambda c: outcome.validator.rate(c.validation_probabilities).merit)
            probabilities = {c.learner: c.test_probabilities for c in answering}  # the best of each learner
            probabilities["constant"] = target.prior(job.test)
            answers = {name: target.decide(own, job.test) for name, own in probabilities.items()}
            answers["selected"] = outcome.predictions
            labels = [truth.labels[case.uid] for case in job.test]
            scores = {name: f"{metrics.score(truth.scoring, labels, own):.3f}" for name, own in answers.items()}
            columns = [scores.get(name, "none") for name in ("constant", "sparse", "encoder", "selected")]
            rows.append([job.task.name, truth.scoring.metric, *columns])
    print("\nScores on the test split:")
    print_table(["Task", "Metric", "Constant", "Sparse", "Encoder", "Selected"], rows)

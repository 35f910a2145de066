"""Jobs and runs for tests."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from dragon_baseline.learners.sparse.learner import SparseLearner
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.pipeline.run import run_job
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.synthetic.suite import make_samples
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.cases import Case, Job, Task
from dragon_baseline.task.files import CONFIGURATION_FILE, SPLIT_FILES

ROOT = Path(__file__).parents[1]
TASKS = [
    "effusion",
    "worst_finding",
    "entailment",
    "findings_en",
    "knees",
    "largest_lesion",
    "lesion_sizes",
    "findings_ner",
    "numbered_ner",
]


def make_job(label_type, train, validation=None, test=None, name="Task999_test"):
    """From (input, label) pairs. Test cases keep their labels, so that a test can score them."""

    def cases(pairs, prefix):
        return [
            Case(f"{prefix}{i}", [text] if isinstance(text, str) else text, label)
            for i, (text, label) in enumerate(pairs)
        ]

    validation = train if validation is None else validation
    test = validation if test is None else test
    is_text = isinstance(train[0][0], str)
    task = Task(name, 7, "text" if is_text else "text_parts", label_type)
    return Job(task, cases(train, "train"), cases(validation, "validation"), cases(test, "test"))


def synthetic_job(name, *, cases=200, length=0.3, like_dragon=False):
    (task,) = choose_tasks(Language.ENGLISH, names=[name], like_dragon=like_dragon)
    samples = make_samples(task, cases=cases, length=length)
    first, second = round(0.6 * cases), round(0.8 * cases)
    return make_job(task.label_type, samples[:first], samples[first:second], samples[second:], task.name)


def write_job(job, folder):
    task = job.task
    folder.mkdir(parents=True, exist_ok=True)
    configuration = {
        "jobid": task.jobid,
        "task_name": task.name,
        "input_name": task.input_name,
        "label_name": task.label_type.label_name,
    }
    (folder / CONFIGURATION_FILE).write_text(json.dumps(configuration))
    for name, cases in zip(SPLIT_FILES, (job.train, job.validation, job.test), strict=True):
        records = [{"uid": c.uid, task.input_name: c.parts[0] if task.input_name == "text" else c.parts} for c in cases]
        for record, case in zip(records, [] if cases is job.test else cases, strict=False):
            record[task.label_type.label_name] = case.label
        (folder / name).write_text(json.dumps(records))
    return folder


def train(job, learner_class=SparseLearner, *, seconds=600, recorded=None, up_to=None, **settings):
    """Train a learner's first candidate in this process, or all of them up to the one that is named."""
    learner = learner_class(prepare(job, Settings(**settings), None)[0], recorded)
    for attempt in learner.attempts(Clock.starting_now(seconds)):
        trained = attempt.train()
        if up_to in (None, attempt.name):
            return learner, trained
    raise AssertionError(f"There was no candidate {up_to or ''}")


def answers(learner, trained, cases):
    return learner.setup.target.decide(trained.model.predict_proba(cases), cases)


def run(job, output, *, recorded=None, **settings):
    """The whole pipeline. Gives the predictions and the content of run.json."""
    outcome = run_job(job, output, Settings(**settings), started=time.monotonic(), recorded=recorded)
    return outcome.predictions, json.loads((output / "run.json").read_text())


def on_pretend_gpu(card, log, **variables):
    """The environment of a process that has a pretend card, the image's variables and no network.

    Name models by their folders. `log` gets a line for each wait for the card, and for each network call.
    """
    dockerfile = (ROOT / "Dockerfile").read_text()
    image = dict(re.findall(r"(\w+)=(\S+)", dockerfile[dockerfile.index("\nENV ") :].split("\n\n")[0]))
    own = {name: value for name, value in image.items() if "/opt/" not in value and "/tmp/" not in value}
    path = os.pathsep.join(map(str, [ROOT / "test/pretend_gpu", ROOT / "test", ROOT]))
    return {**os.environ, **own, "PYTHONPATH": path, "PRETEND_GPU": card, "PRETEND_GPU_LOG": str(log), **variables}


def dragon(*arguments, **options):
    command = [sys.executable, "-m", "dragon_baseline", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

"""Write synthetic tasks as a suite, split as DRAGON's are: 30% for testing, and the rest in five folds."""

from collections.abc import Sequence
from dataclasses import asdict

from dragon_baseline.errors import InputError
from dragon_baseline.files import write_json
from dragon_baseline.synthetic.writer import Sample, SyntheticTask, Writer
from dragon_baseline.task.files import CONFIGURATION_FILE, TEST_FILE, TRAIN_FILE, VALIDATION_FILE, read_json
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.spans import find_spans
from dragon_baseline.task.suite import JobName, Suite

FOLDS, TEST_SHARE = 5, 0.3
LABEL_NOISE = 0.02


def write_suite(
    suite: Suite, tasks: Sequence[SyntheticTask], *, cases: int, folds: Sequence[int], length: float = 1, seed: int = 0
) -> list[JobName]:
    if max(folds) >= FOLDS:
        raise InputError(f"There are only the folds 0 to {FOLDS - 1}")
    for task in tasks:
        # DRAGON's own tasks go by the same names, and their data must never be replaced.
        if suite.truth_file(task.name).exists() or any(suite.job_folder(JobName(task.name, f)).exists() for f in folds):
            raise InputError(f"{suite.folder}: already holds {task.name}; choose another folder, or remove it")
    for task in tasks:
        _write_task(suite, task, make_samples(task, cases=cases, length=length, seed=seed), folds)
    if scoring := {task.name: asdict(task.scoring) for task in tasks if task.scoring}:
        earlier = read_json(suite.scoring_file) if suite.scoring_file.exists() else {}
        write_json(suite.scoring_file, {**earlier, **scoring}, indent=2)
    return [JobName(task.name, fold) for task in tasks for fold in folds]


def make_samples(task: SyntheticTask, *, cases: int, length: float = 1, seed: int = 0) -> list[Sample]:
    """The test cases come first. Their labels are all right, so that a perfect reader scores 1."""
    writer, border, samples = Writer(f"{task.name} {seed}", task.language, length), round(TEST_SHARE * cases), []
    for index in range(cases):
        writer.is_testing = index < border
        samples.append(task.make(writer))
    noisy = [_mislabel(writer, task, sample) if writer.chance(LABEL_NOISE) else sample for sample in samples]
    return samples[:border] + noisy[border:]


def _mislabel(writer: Writer, task: SyntheticTask, sample: Sample) -> Sample:
    """A case gets the label of another or, in tagging, loses an entity."""
    text, label = sample
    if not task.label_type.is_tags:
        return text, task.make(writer)[1]
    if not (spans := find_spans(label)):
        return sample
    _, start, stop = writer.choice(spans)
    untagged = "O" if task.label_type is LabelType.TAGS else ["O"]
    return text, [*label[:start], *[untagged] * (stop - start), *label[stop:]]


def _write_task(suite: Suite, task: SyntheticTask, samples: Sequence[Sample], folds: Sequence[int]) -> None:
    input_name = "text" if isinstance(samples[0][0], str) else "text_parts"
    label_name = task.label_type.label_name
    records = [
        {"uid": f"{task.name}_case{index}", input_name: text, label_name: label}
        for index, (text, label) in enumerate(samples)
    ]
    border = round(TEST_SHARE * len(records))
    test, development = records[:border], records[border:]
    write_json(suite.truth_file(task.name), test)
    for fold in folds:
        configuration = {
            "jobid": 10 * task.number + fold,
            "task_name": task.name,
            "input_name": input_name,
            "label_name": label_name,
            "recommended_truncation_side": "left",
            "version": "1.0",
        }
        folder = suite.job_folder(JobName(task.name, fold))
        write_json(folder / CONFIGURATION_FILE, configuration, indent=2)
        write_json(folder / TRAIN_FILE, [r for index, r in enumerate(development) if index % FOLDS != fold])
        write_json(folder / VALIDATION_FILE, development[fold::FOLDS])
        write_json(folder / TEST_FILE, [{"uid": record["uid"], input_name: record[input_name]} for record in test])

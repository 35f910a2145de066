"""Score a submission as Grand Challenge's evaluation container, and write metrics.json."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.benchmark.outputs import check_predictions, size_limit
from dragon_baseline.benchmark.platform_layout import LIST_FILE, find_outputs
from dragon_baseline.benchmark.scoring import JobScore, jobs_to_score, official_metrics, score_job, score_jobs
from dragon_baseline.benchmark.truth import read_truth, tasks_with_truth
from dragon_baseline.benchmark.untrusted import BadOutput
from dragon_baseline.errors import InputError, exit_on_error
from dragon_baseline.files import write_json
from dragon_baseline.task.suite import JobName, Suite, select_jobs

# Where the platform unpacks an archive, and where the organisers' own image has its copy.
TRUTH_FOLDERS = (Path("/opt/ml/input/data/ground_truth"), Path("/opt/app/ground-truth"))


class BareTruth(Suite):
    """A folder with the ground-truth files directly in it."""

    def truth_file(self, task: str) -> Path:
        return self.folder / f"{task}.json"


def find_truth(folders: Sequence[Path]) -> Suite:
    for folder in folders:
        for suite in (Suite(folder), BareTruth(folder)):
            if tasks_with_truth(suite):
                # A suite's own ground-truth folder: its scoring.json lies one level up.
                is_part = folder.name == "ground-truth" and not suite.scoring_file.exists()
                return Suite(folder.parent) if is_part and isinstance(suite, BareTruth) else suite
    raise InputError(f"There is no ground truth <task>.json in {' or '.join(map(str, folders))}")


def evaluate(suite: Suite, folder: Path, *, tasks: Sequence[str] = (), folds: Sequence[int] = ()) -> list[JobScore]:
    """Every task is expected in every fold that was asked for, or else that any task has."""
    if not (folder / LIST_FILE).exists():
        return score_jobs(suite, folder, jobs_to_score(suite, folder, tasks=tasks, folds=folds))
    truths = {task: read_truth(suite, task) for task in tasks_with_truth(suite)}
    outputs = find_outputs(folder, truths)
    if not tasks and (unknown := sorted({job.task for job in outputs} - truths.keys())):
        raise InputError(f"There is no ground truth for the task {unknown[0]!r}")
    if not outputs:
        raise InputError(f"{folder / LIST_FILE}: lists no job")
    expected = [JobName(task, fold) for task in truths for fold in sorted({*folds} or {job.fold for job in outputs})]
    scores = []
    for job in select_jobs(expected, tasks=tasks, folds=()):
        truth = truths[job.task]
        try:
            if job not in outputs:
                raise BadOutput(f"it is not in {LIST_FILE}")
            scores.append(score_job(job, truth, check_predictions(outputs[job].read(size_limit(truth)), truth)))
        except BadOutput as error:  # by its cause alone, as the participant may get to see this
            scores.append(JobScore(job, truth.scoring, math.nan, error.cause))
    return scores


def main() -> None:
    # The options are those of the organisers' scorer. The platform passes none, so variables can stand in.
    parser = argparse.ArgumentParser(prog="evaluation", description=__doc__)
    parser.add_argument("--ground-truth-path", type=Path, default=os.environ.get("DRAGON_GROUND_TRUTH") or None)
    parser.add_argument("--predictions-path", type=Path, default=Path("/input"))
    parser.add_argument("--output-file", type=Path, default=Path("/output/metrics.json"))
    parser.add_argument("--tasks", nargs="+", default=[os.environ.get("DRAGON_TASKS", "")])
    parser.add_argument("--folds", nargs="+", default=[os.environ.get("DRAGON_FOLDS", "")])
    given = parser.parse_args()
    tasks, folds = (
        [item for own in values for item in own.split(",") if item] for values in (given.tasks, given.folds)
    )
    with exit_on_error():
        if not all(fold.isdecimal() for fold in folds):
            raise InputError("Folds are whole numbers, such as 0,1,2")
        suite = find_truth([given.ground_truth_path] if given.ground_truth_path else TRUTH_FOLDERS)
        scores = evaluate(suite, given.predictions_path, tasks=tasks, folds=list(map(int, folds)))
        for result in scores:
            print(f"{result.job}: {f'failed: {result.problem}' if result.problem else f'{result.score:.4f}'}")
        if failed := [result for result in scores if result.problem]:
            # The platform shows the last line on stderr.
            sys.exit(f"{len(failed)} of {len(scores)} jobs failed. The first is {failed[0].job}: {failed[0].problem}")
        metrics = official_metrics(scores)
        write_json(given.output_file, metrics, indent=2, allow_nan=True)
        print(f"Mean of {len(scores)} jobs: {metrics['aggregates']['overall']['mean']:.4f}")


if __name__ == "__main__":
    main()

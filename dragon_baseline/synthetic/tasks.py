"""Choose among the synthetic tasks."""

from collections.abc import Sequence

from dragon_baseline.synthetic.general import general_tasks
from dragon_baseline.synthetic.like_dragon import dragon_tasks
from dragon_baseline.synthetic.writer import Language, SyntheticTask
from dragon_baseline.task.suite import JobName, select_jobs


def choose_tasks(language: Language, *, like_dragon: bool = False, names: Sequence[str] = ()) -> list[SyntheticTask]:
    tasks = {task.name: task for task in (dragon_tasks() if like_dragon else general_tasks(language))}
    return [tasks[job.task] for job in select_jobs([JobName(name, 0) for name in tasks], tasks=names, folds=())]

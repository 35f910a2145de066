import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.synthetic.suite import make_samples, write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language, tag_words
from dragon_baseline.task.files import read_job
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.suite import Suite
from dragon_baseline.task.table import task_table


@pytest.mark.parametrize(
    ("language", "like_dragon"), [(Language.ENGLISH, False), (Language.DUTCH, False), (Language.DUTCH, True)]
)
def test_every_job_is_valid_and_no_template_shows(tmp_path, language, like_dragon):
    tasks = choose_tasks(language, like_dragon=like_dragon)
    suite = Suite(tmp_path)
    jobs = [read_job(suite.job_folder(name)) for name in write_suite(suite, tasks, cases=50, folds=[0])]
    assert {job.task.label_type for job in jobs} == set(LabelType)
    for job in jobs:
        assert (len(job.train), len(job.validation), len(job.test)) == (28, 7, 15)
        assert len({str(case.label) for case in job.train}) > 1
        assert not set("|{}[]") & set("".join(part for case in job.train for part in case.parts))


def test_the_imitations_are_the_28_tasks_with_fitting_metrics():
    tasks = choose_tasks(Language.DUTCH, like_dragon=True)
    assert [task.name for task in tasks] == list(task_table())[:28]
    assert all(task_table()[task.name]["metric"] in task.label_type.metrics for task in tasks)


def test_the_seed_decides():
    (task,) = choose_tasks(Language.ENGLISH, names=["knees"])
    assert make_samples(task, cases=5) == make_samples(task, cases=5) != make_samples(task, cases=5, seed=1)


def test_folds_share_the_test_split_and_nothing_is_overwritten(tmp_path):
    suite, tasks = Suite(tmp_path), choose_tasks(Language.ENGLISH, names=["knees"])
    jobs = [read_job(suite.job_folder(name)) for name in write_suite(suite, tasks, cases=50, folds=range(5))]
    assert all(job.test == jobs[0].test for job in jobs)
    assert len({case.uid for job in jobs for case in job.validation}) == 35
    with pytest.raises(InputError, match="already holds"):
        write_suite(suite, tasks, cases=20, folds=[0])


def test_markup_becomes_words_and_tags():
    assert tag_words("op [4/10=A;B] om", multi=True) == (
        ["op", "4", "/", "10", "om"],
        [["O"], ["B-A", "B-B"], ["I-A", "I-B"], ["I-A", "I-B"], ["O"]],
    )

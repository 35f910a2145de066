"""The prompts for one case, for a person to read."""

from collections.abc import Iterator

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.prompt.learner import PromptPlan
from dragon_baseline.learners.prompt.prompter import Prompter
from dragon_baseline.learners.prompt.styles import Style
from dragon_baseline.llm import open_language_model
from dragon_baseline.task.cases import Case

USUAL_EXAMPLES = 4


def show_prompts(job: TrainingSetup, case: Case, recorded: CandidatePlan | None) -> Iterator[str]:
    """With a recorded plan, these are the prompts of that run."""
    prompter = Prompter.for_job(job, open_language_model(job.settings))
    examples = USUAL_EXAMPLES if job.settings.examples is None else job.settings.examples
    style = (
        parse(PromptPlan, recorded).style if recorded else Style(examples=examples, guideline=bool(prompter.guideline))
    )
    for asked in prompter.write([case], style):
        yield from map(prompter.llm.show, prompter.form.questions(asked.prompt))

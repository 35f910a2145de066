"""The prompts for one case, for a person to read."""

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.prompt.learner import PromptPlan
from dragon_baseline.learners.prompt.model import PromptModel
from dragon_baseline.task.cases import Case


def show_prompts(setup: TrainingSetup, case: Case, recorded: CandidatePlan | None) -> list[str]:
    """With a recorded plan, these are the prompts of that run."""
    model = PromptModel.for_job(setup)
    if recorded:
        model.style = parse(PromptPlan, recorded).style
    return [model.llm.show(prompt) for window in model.write([case]) for prompt in model.form.questions(window.prompt)]

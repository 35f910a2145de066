"""Train the encoders of a first fold again in the same way, so that the folds test the model that is saved."""

import math
from collections.abc import Collection

from dragon_baseline.learners.plan import CandidatePlan, Plan
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.pipeline.outcome import Outcome
from dragon_baseline.task.cases import Job


def carried_out(outcome: Outcome) -> Plan:
    return Plan.model_validate(outcome.record([], 0)["plan"])


def same_recipes(first: Outcome, names: Collection[str], job: Job) -> Plan:
    """A plan for these candidates on another job. Only the length of their training is left to the clock."""
    growth = len(job.train) / len(first.setup.train)
    learners: dict[str, dict[str, CandidatePlan]] = {}
    for candidate in first.candidates:
        if candidate.name in names:
            learners.setdefault(candidate.learner, {})[candidate.name] = _to_repeat(candidate.plan, growth)
    used = first.plan.validation_cases
    is_whole = used >= first.plan.data["validation"].cases
    return first.plan.model_copy(
        update={"learners": learners, "validation_cases": len(job.validation) if is_whole else used}
    )


def _to_repeat(plan: CandidatePlan, growth: float) -> CandidatePlan:
    recipe = plan["recipe"]
    if "train_cases" in recipe:
        recipe = recipe | {"train_cases": math.ceil(growth * recipe["train_cases"])}
    probe = {"probe": _to_repeat(plan["probe"], growth)} if plan.get("probe") else {}
    return plan | probe | {"recipe": recipe, "outcome": None}


def count_seen(candidate: Candidate, offered: int) -> int:
    """How many of the training cases it learned from. Time or memory may have run out before the rest."""
    outcome = candidate.plan.get("outcome") or {}
    if "epochs" in outcome:
        return min(offered, candidate.plan["recipe"]["train_cases"], round(outcome["epochs"] * offered))
    return outcome.get("train_cases") or candidate.plan.get("train_cases", offered)

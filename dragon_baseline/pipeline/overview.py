"""A plan in one line, so that the plans of a suite's tasks can be read side by side."""

from collections.abc import Collection

from dragon_baseline.learners.plan import CandidatePlan, Plan
from dragon_baseline.settings import Settings

# What the line says of a candidate, as far as its plan has it.
SHOWN = {"model": "{}", "llm": "{}", "train_cases": "{} cases", "layers": "{} layers", "expected_epochs": "{:g} epochs"}


def describe_plan(plan: Plan, settings: Settings, own: Collection[str]) -> str:
    """`own` names the settings in the task's table. They are shown with the values that would be used."""
    parts = [f"{plan.scoring.metric} in {settings.time_limit:g} s"]
    for learner in settings.taking_part:
        candidates = plan.learners.get(learner, {})
        parts += [_describe(name, candidate) for name, candidate in candidates.items()] or [f"NO {learner}"]
    if used := settings.model_dump(mode="json", include=set(own)):
        parts.append(f"its own {', '.join(f'{name}={value}' for name, value in used.items())}")
    return "; ".join(parts)


def _describe(name: str, plan: CandidatePlan) -> str:
    recipe = plan.get("recipe", plan)
    facts = [form.format(recipe[key]) for key, form in SHOWN.items() if recipe.get(key) is not None]
    return f"{name} ({', '.join(facts)})"

"""Find out whether this machine, or the image, can run the main job: each model does a tiny job for real."""

import os
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

from dragon_baseline.errors import InputError, LearnerLost
from dragon_baseline.log import collect_warnings, collected_warnings
from dragon_baseline.pipeline.run import solve
from dragon_baseline.settings import Settings, TaskSettings
from dragon_baseline.task.cases import Case, Job, Task
from dragon_baseline.task.labels import LabelType

LIBRARIES = ("torch", "transformers", "tokenizers", "peft", "scikit-learn")
CASES = [
    Case(f"case {size}", [f"A nodule of {size} mm." if size % 2 else f"No nodule in {size} slices."], size % 2 == 1)
    for size in range(4, 8)
]
JOB = Job(Task("doctor", 0, "text", LabelType.BINARY), CASES, CASES, CASES[:1])
# A first download may take a while, but the job itself is one update, or a few prompts.
TINY_JOB = {
    "time_limit": 1800,
    "strict": True,
    "probe": False,
    "metric": None,
    "max_encoders": 1,
    "epochs": 1,
    "batch_size": len(CASES),
}


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    is_healthy: bool
    detail: str


def examine(all_settings: TaskSettings) -> Iterator[Diagnosis]:
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]
    yield Diagnosis("Versions", True, ", ".join(versions))
    if (kernels := os.environ["USE_HUB_KERNELS"]).lower() in ("0", "no", "false", "off"):
        yield Diagnosis("Hub kernels", True, "off")
    else:
        problem = "on a GPU, transformers would download native code, which fails with no network. Set it to 0."
        yield Diagnosis("Hub kernels", False, f"USE_HUB_KERNELS is {kernels}: {problem}")
    tried = set()
    for settings in [all_settings.general, *all_settings.by_task.values()]:
        for subject, alone in _each_model(settings):
            if subject not in tried:
                tried.add(subject)
                yield _try_out(subject, alone)


def _each_model(settings: Settings) -> Iterator[tuple[str, Settings]]:
    if "encoder" in settings.taking_part:
        for models in [[name] for name in settings.model] or [[]]:
            subject = f"Encoder {models[0]}" if models else "The default encoder"
            yield subject, settings.model_copy(update={"learners": ["encoder"], "model": models})
    if "prompt" in settings.taking_part:
        prompting = {"learners": ["prompt"], "llm_tuning": False, "examples": 0}
        yield f"Language model {settings.llm or settings.llm_url}", settings.model_copy(update=prompting)


@collect_warnings()
def _try_out(subject: str, settings: Settings) -> Diagnosis:
    try:
        (candidate,) = solve(JOB, settings.model_copy(update=TINY_JOB), started=time.monotonic()).candidates
    except InputError as error:
        return Diagnosis(subject, False, str(error))
    except LearnerLost as error:
        return Diagnosis(subject, False, next(iter(collected_warnings()), str(error)))
    if candidate.learner == "prompt":
        return Diagnosis(subject, True, "answered its prompts")
    hardware, recipe = candidate.plan["hardware"], candidate.plan["recipe"]
    card = f"{hardware['name']}, {hardware['free_bytes'] / 2**30:.1f} GiB free"
    return Diagnosis(subject, True, f"trained and predicted in {recipe['precision']} on {hardware['device']} ({card})")

"""Time the organisers' baseline on a job, in training cases a second.

Run it with the Python of a virtual environment that holds their package, from outside this repository:

    pip install dragon_baseline==0.4.6 transformers==4.52.4 torch==2.13.0
    python baseline_speed.py JOB MODEL
"""

import importlib
import sys
import tempfile
import time
from typing import Any

WARM_UP_STEPS, TIMED_STEPS = 1, 63  # of 8 cases each


def main(job: str, model: str) -> None:
    # Imported by name, as these are the peer's packages and not ours.
    evaluate: Any = importlib.import_module("evaluate")
    transformers: Any = importlib.import_module("transformers")
    evaluate.load = lambda *_, **__: None  # needs the internet, and is only used after an epoch
    peer = importlib.import_module("dragon_baseline")
    step_ends: list[float] = []

    def on_step_end(_: Any, arguments: Any, *__: Any, **___: Any) -> None:
        step_ends.append(time.perf_counter())
        if len(step_ends) == WARM_UP_STEPS + TIMED_STEPS:
            cases = TIMED_STEPS * arguments.per_device_train_batch_size * arguments.gradient_accumulation_steps
            sys.exit(f"{cases / (step_ends[-1] - step_ends[WARM_UP_STEPS - 1]):.2f} training cases a second")

    transformers.DefaultFlowCallback.on_step_end = on_step_end
    with tempfile.TemporaryDirectory() as scratch:
        peer.DragonBaseline(input_path=job, output_path=scratch, workdir=scratch, model_name=model).process()


if __name__ == "__main__":
    main(*sys.argv[1:])

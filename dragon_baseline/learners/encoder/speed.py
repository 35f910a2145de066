"""Measure how fast this machine trains a model, and how much there is to read."""

import time
from typing import Any

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.encoder.effort import ModelShape, Workload
from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.hints import COLUMNS
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import first_layers
from dragon_baseline.learners.encoder.windows import Window, Windower
from dragon_baseline.runtime.device import Device, retry_on_out_of_memory
from dragon_baseline.task.sampling import sample, split_off_outsized

# The optimiser and padding, which the trial leaves out, take the rest of a step.
TRIAL_SHARE = 0.8
TRIAL_ROUNDS, TRIAL_SECONDS = 4, 1.5
TRIAL_TOKENS = {"cpu": 384, "mps": 2_048, "cuda": 8_192}


def measure_speed(backbone: Any, shape: ModelShape, length: int, device: Device) -> float:
    """Tokens a second that one layer trains on, from a few real forward and backward passes over such windows."""
    batch = filler(length, TRIAL_TOKENS[device.torch.type])
    network = Network(
        backbone.eval(), device, tokens_per_pass=length * len(batch), global_attention=shape.is_longformer
    )
    network.to(device.torch)

    def time_rounds() -> list[float]:
        times: list[float] = []
        while len(times) < TRIAL_ROUNDS and sum(times[1:]) < TRIAL_SECONDS:
            started = time.monotonic()
            network(batch)[0].square().mean().backward()
            network.hints.weight.grad.sum().item()  # type: ignore[union-attr]  # waits for the GPU
            times.append(time.monotonic() - started)
        return times

    def halve_batch() -> str | None:
        if len(batch) == 1:
            return None
        del batch[len(batch) // 2 :]
        return "a smaller test of the speed"

    # A few layers tell the speed of all, at a part of the time and memory.
    with first_layers(backbone, 4) as layers:
        times = retry_on_out_of_memory(time_rounds, halve_batch)
        network.zero_grad()
    # Whatever else runs on the machine only ever slows a round down, and the schedule sees to that later.
    return TRIAL_SHARE * length * len(batch) * layers / min(times[1:])


def filler(length: int, tokens: int) -> list[Example]:
    """Windows of this length to time a model on, with about this many tokens in all."""
    window = Window(np.full((length, 2 + COLUMNS), [5] + [0] * (1 + COLUMNS), dtype=np.int32), slice(0, length))
    return [Example([window], None)] * max(tokens // length, 1)


def assume_speed(shape: ModelShape, length: int, operations_per_second: float) -> float:
    """The same figure for a card that is only described. Training takes six operations for each weight and token."""
    seen = shape.window_multiple if shape.is_longformer else length
    return operations_per_second / (6 * shape.weights_per_layer + 12 * shape.width * seen)


def measure_workload(job: TrainingSetup, tokenizer: Any) -> Workload:
    ordinary = split_off_outsized(job.train)[0]
    reports = job.layout.reports(sample(ordinary, characters=600_000, seed=job.seed, fewest=10))
    first = reports[:40]
    openings = [np.arange(min(len(report.words), 400)) for report in first]
    readings = Windower(tokenizer, size=1_000_000, overlap=0).read(first, openings)
    asked = sum(len(report.question) for report in first)
    tokens = sum(len(reading.windows[0].tokens) - 2 for reading in readings)
    tokens_per_word = max(tokens / max(sum(map(len, openings)) + asked, 1), 0.5)
    return Workload(
        words=np.array([len(report.words) for report in reports]),
        tokens_per_word=tokens_per_word,
        question_tokens=tokens_per_word * asked / len(first),
        train_cases=len(job.train),
        validation_cases=len(job.validation),
        test_cases=job.test_size.cases,
    )

"""Measure how fast this machine trains a model, and how much there is to read."""

import statistics
import time
from typing import Any

import numpy as np
import torch

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.hints import COLUMNS
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import find_layers
from dragon_baseline.learners.encoder.recipe import ModelShape, Workload
from dragon_baseline.learners.encoder.windows import Window, Windower
from dragon_baseline.runtime.device import Device, retry_on_out_of_memory
from dragon_baseline.task.sampling import sample, split_off_outsized

# The optimiser and padding, which the trial leaves out, take the rest of a step.
TRIAL_SHARE = 0.8
READING_SHARE = 0.9  # the same for a frozen encoder, where tokenising and padding take the rest
TRIAL_ROUNDS, TRIAL_SECONDS = 4, 1.5
TRIAL_TOKENS = {"cpu": 384, "mps": 2_048, "cuda": 4_096}
READING_TOKENS = 1_536


def measure_speed(backbone: Any, shape: ModelShape, length: int, device: Device) -> float:
    """Tokens a second that one layer trains on, from a few real forward and backward passes over such windows."""
    tokens = TRIAL_TOKENS[device.torch.type]
    return TRIAL_SHARE * _time_passes(backbone, shape, length, device, tokens=tokens, most_layers=4)


@torch.no_grad()
def measure_reading_speed(backbone: Any, shape: ModelShape, length: int, device: Device) -> float:
    """Tokens a second that one frozen layer reads."""
    return READING_SHARE * _time_passes(backbone, shape, length, device, tokens=READING_TOKENS, most_layers=3)


def _time_passes(
    backbone: Any, shape: ModelShape, length: int, device: Device, *, tokens: int, most_layers: int
) -> float:
    window = Window(np.full((length, 2 + COLUMNS), [5] + [0] * (1 + COLUMNS), dtype=np.int32), slice(0, length))
    batch = [Example([window], None)] * max(tokens // length, 1)
    # A few layers tell the speed of all, at a part of the time and memory.
    layers = find_layers(backbone)
    set_aside = [] if layers is None else list(layers[most_layers:])
    if layers is not None:
        del layers[most_layers:]
    network = Network(
        backbone.eval(), device, tokens_per_pass=length * len(batch), global_attention=shape.is_longformer
    )
    network.to(device.torch)

    def time_rounds() -> list[float]:
        times: list[float] = []
        while len(times) < TRIAL_ROUNDS and sum(times[1:]) < TRIAL_SECONDS:
            started = time.monotonic()
            result = network(batch)[0].square().mean()
            if torch.is_grad_enabled():
                result.backward()
                result = network.hints.weight.grad.sum()  # type: ignore[union-attr]
            result.item()  # waits for the GPU
            times.append(time.monotonic() - started)
        return times

    def halve_batch() -> str | None:
        if len(batch) == 1:
            return None
        del batch[len(batch) // 2 :]
        return "a smaller test of the speed"

    times = retry_on_out_of_memory(time_rounds, halve_batch)
    network.zero_grad()
    if layers is not None:
        layers.extend(set_aside)
    timed_layers = backbone.config.num_hidden_layers - len(set_aside)
    return length * len(batch) * timed_layers / statistics.median(times[1:])


def assume_speed(shape: ModelShape, length: int, operations_per_second: float) -> float:
    """The same figure for a card that is only described. Training takes six operations for each weight and token."""
    weights = (shape.parameters - shape.embedding_parameters) / shape.layers
    seen = shape.window_multiple if shape.is_longformer else length
    return operations_per_second / (6 * weights + 12 * shape.width * seen)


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

"""Measure how fast this machine trains a model, and how much there is to read."""

import statistics
import time
from typing import Any

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.hints import COLUMNS
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import find_layers
from dragon_baseline.learners.encoder.recipe import ModelShape, Workload
from dragon_baseline.learners.encoder.windows import Window, Windower
from dragon_baseline.runtime.device import Device, retry_on_out_of_memory
from dragon_baseline.task.sampling import sample, split_off_outsized

# The optimiser and padding, which the probe leaves out, take the rest of a step.
PROBE_SHARE = 0.8
PROBE_ROUNDS, PROBE_SECONDS = 4, 1.5
PROBE_TOKENS = {"cpu": 384, "mps": 2_048, "cuda": 4_096}


def measure_speed(backbone: Any, shape: ModelShape, length: int, device: Device) -> float:
    """Tokens a second that one layer trains on, from a few real forward and backward passes over such windows."""
    window = Window(np.full((length, 2 + COLUMNS), [5] + [0] * (1 + COLUMNS), dtype=np.int32), slice(0, length))
    batch = [Example([window], None)] * max(PROBE_TOKENS[device.torch.type] // length, 1)
    # A few layers tell the speed of all, at a part of the time and memory.
    layers = find_layers(backbone)
    set_aside = [] if layers is None else list(layers[4:])
    if layers is not None:
        del layers[4:]
    network = Network(
        backbone.eval(), device, tokens_per_pass=length * len(batch), global_attention=shape.is_longformer
    )
    network.to(device.torch)

    def time_passes() -> list[float]:
        times: list[float] = []
        while len(times) < PROBE_ROUNDS and sum(times[1:]) < PROBE_SECONDS:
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

    times = retry_on_out_of_memory(time_passes, halve_batch)
    network.zero_grad()
    if layers is not None:
        layers.extend(set_aside)
    return PROBE_SHARE * length * len(batch) * (shape.layers - len(set_aside)) / statistics.median(times[1:])


def assume_speed(shape: ModelShape, length: int, operations_per_second: float) -> float:
    """The same figure for a card that is only described. Training takes six operations for each weight and token."""
    weights = (shape.parameters - shape.embedding_parameters) / shape.layers
    seen = shape.window_multiple if shape.is_longformer else length
    return operations_per_second / (6 * weights + 12 * shape.width * seen)


def measure_workload(job: TrainingSetup, tokenizer: Any) -> Workload:
    ordinary = split_off_outsized(job.train)[0]
    reports = job.layout.reports(sample(ordinary, characters=600_000, seed=job.seed, fewest=10))
    probe = reports[:40]
    openings = [np.arange(min(len(report.words), 400)) for report in probe]
    readings = Windower(tokenizer, size=1_000_000, overlap=0).read(probe, openings)
    asked = sum(len(report.question) for report in probe)
    tokens = sum(len(reading.windows[0].tokens) - 2 for reading in readings)
    tokens_per_word = max(tokens / max(sum(map(len, openings)) + asked, 1), 1.0)
    return Workload(
        words=np.array([len(report.words) for report in reports]),
        tokens_per_word=tokens_per_word,
        question_tokens=tokens_per_word * asked / len(probe),
        train_cases=len(job.train),
        validation_cases=len(job.validation),
        test_cases=job.test_size.cases,
    )

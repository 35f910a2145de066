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
from dragon_baseline.runtime.device import Device, is_out_of_memory
from dragon_baseline.task.sampling import sample

# The optimiser and padding, which the probe leaves out, take the rest of a step.
PROBE_SHARE = 0.8
PROBE_ROUNDS, PROBE_SECONDS = 4, 1.5


def measure_speed(backbone: Any, shape: ModelShape, device: Device) -> float:
    """Tokens a second that one layer trains on, from a few real forward and backward passes."""
    length = min(128, shape.longest_window)
    window = Window(np.full((length, 2 + COLUMNS), [5] + [0] * (1 + COLUMNS), dtype=np.int32), slice(0, length))
    on_cpu = device.torch.type == "cpu"
    batch = [Example([window], None)] * (3 if on_cpu else 16)
    # A few layers tell the speed of all, at a part of the time and memory.
    layers = find_layers(backbone)
    set_aside = [] if layers is None else list(layers[4:])
    if layers is not None:
        del layers[4:]
    network = Network(backbone.eval(), device, tokens_per_pass=length * len(batch)).to(device.torch)
    times: list[float] = []
    while len(times) < PROBE_ROUNDS and sum(times[1:]) < PROBE_SECONDS:
        started = time.monotonic()
        try:
            network(batch)[0].square().mean().backward()
            network.hints.weight.grad.sum().item()  # type: ignore[union-attr]  # waits for the GPU
            times.append(time.monotonic() - started)
        except RuntimeError as error:
            if not is_out_of_memory(error) or len(batch) == 1:
                raise
            batch, times = batch[: len(batch) // 2], []
    network.zero_grad()
    if layers is not None:
        layers.extend(set_aside)
    return PROBE_SHARE * length * len(batch) * (shape.layers - len(set_aside)) / statistics.median(times[1:])


def measure_workload(job: TrainingSetup, tokenizer: Any) -> Workload:
    reports = job.layout.reports(sample(job.train, characters=600_000, seed=job.seed, fewest=10))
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

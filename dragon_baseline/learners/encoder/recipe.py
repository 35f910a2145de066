"""Choose how to fine-tune an encoder, from the data, the hardware and the time that is left."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.settings import Precision, Settings

FORWARD_SHARE = 1 / 3  # of the cost of a training step
EXPECTED_VALIDATIONS = 3
FEWEST_EPOCHS = 3
MOST_TOKENS_PER_PASS = {"cuda": 16_384, "mps": 4_096, "cpu": 2_048}
# The shortest selections of passages, in words, that a report may be brought back to.
FOCUS_FLOOR_GPU, FOCUS_FLOOR_CPU, FOCUS_FLOOR_HURRIED = 300, 64, 32


@dataclass(frozen=True)
class ModelShape:
    name: str
    layers: int
    width: int
    longest_window: int
    parameters: int
    embedding_parameters: int
    can_be_cut: bool = True  # it has a plain list of layers


@dataclass(frozen=True)
class Workload:
    words: np.ndarray  # of each report in a sample of the training split
    tokens_per_word: float
    question_tokens: float
    train_cases: int
    validation_cases: int
    test_cases: int

    def tokens_per_case(self, focus_words: int | None) -> float:
        words = np.minimum(self.words, focus_words or np.inf).mean()
        return float(words * self.tokens_per_word + self.question_tokens + 3)


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    seed: int
    threads: int = Field(ge=1)
    precision: Precision
    layers: int = Field(ge=1)
    frozen_layers: int = Field(ge=0)
    lora: bool
    gradient_checkpointing: bool
    dropout: bool
    window: int = Field(ge=16)
    overlap: int = Field(ge=0)
    focus_words: int | None = Field(ge=1)  # None reads every passage
    train_cases: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    tokens_per_pass: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    head_learning_rate: float = Field(gt=0)
    layer_decay: float = Field(gt=0)
    warmup_ratio: float = Field(ge=0, lt=1)
    max_epochs: float = Field(gt=0)
    expected_epochs: float
    expected_seconds: dict[str, float]
    reasons: list[str]


@dataclass(frozen=True)
class Effort:
    """One way to trade depth and reading for speed."""

    layers: int
    frozen: int
    focus_words: int | None

    def seconds_per_case(self, workload: Workload, speed: float) -> tuple[float, float]:
        """To train on a case, and to predict one."""
        per_layer = workload.tokens_per_case(self.focus_words) / speed
        trained = self.layers - self.frozen * (1 - FORWARD_SHARE)
        return per_layer * trained, per_layer * self.layers * FORWARD_SHARE

    def epochs(self, workload: Workload, speed: float, seconds: float) -> float:
        train, predict = self.seconds_per_case(workload, speed)
        predictions = workload.test_cases + EXPECTED_VALIDATIONS * workload.validation_cases
        return (seconds - predict * predictions) / (train * workload.train_cases)


def enough_epochs(train_cases: int) -> float:
    """A small training set needs more passes to get enough updates."""
    return float(np.clip(2_000 / train_cases, FEWEST_EPOCHS, 6))


def plan_recipe(
    shape: ModelShape,
    workload: Workload,
    hardware: Hardware,
    settings: Settings,
    *,
    speed: float,
    seconds: float,
    seed: int,
) -> Recipe:
    """`speed` is measured: tokens a second that one layer of this model trains on."""
    on_cpu = hardware.device == "cpu"
    effort = _choose_effort(shape, workload, settings, on_cpu=on_cpu, speed=speed, seconds=seconds)
    max_epochs = settings.epochs or float(np.clip(8_000 / workload.train_cases, 4, 20))
    epochs = float(np.clip(effort.epochs(workload, speed, seconds), 0, max_epochs))
    window = min(settings.window or (256 if on_cpu else 512), shape.longest_window)
    lora, checkpointing, tokens_per_pass = _fit_memory(shape, effort, hardware, settings, window)
    precision = (settings.precision or hardware.precision) if hardware.device == "cuda" else "fp32"
    rate = 2e-5 if shape.width >= 1024 else 5e-5 if shape.width >= 768 else 2e-4
    if lora:
        rate = min(10 * rate, 1e-3)
    elif effort.layers < shape.layers and shape.width >= 768:
        rate *= 2  # a shallow stack is stable, and has little time
    train, predict = effort.seconds_per_case(workload, speed)
    reasons = [
        f"{hardware.name} trains all layers of this model on {speed / shape.layers:,.0f} tokens a second",
        f"{seconds:.0f} s allow {epochs:.1f} epochs on {effort.layers} of {shape.layers} layers",
        f"reports are brought back to their {effort.focus_words} most telling words, to save time"
        if effort.focus_words
        else "every passage is read",
        f"{hardware.free_bytes / 2**30:.1f} GiB of free memory hold {tokens_per_pass} tokens at a time",
    ]
    return Recipe(
        model=shape.name,
        seed=seed,
        threads=hardware.threads,
        precision=precision,
        layers=effort.layers,
        frozen_layers=effort.frozen,
        lora=lora,
        gradient_checkpointing=checkpointing,
        dropout=not on_cpu,  # drawing its masks takes a fifth of a CPU's time
        window=window,
        overlap=window // 8 if settings.overlap else 0,
        focus_words=effort.focus_words,
        # Cases that there is no time to train on are not worth tokenising either.
        train_cases=min(workload.train_cases, max(math.ceil(1.2 * epochs * workload.train_cases), 200)),
        batch_size=settings.batch_size or int(np.clip(epochs * workload.train_cases / 500, 4 if on_cpu else 8, 32)),
        tokens_per_pass=tokens_per_pass,
        learning_rate=settings.learning_rate or rate,
        head_learning_rate=2e-3 if shape.width < 768 else 5e-4,
        layer_decay=0.95 if effort.layers > 6 and not settings.learning_rate else 1.0,
        warmup_ratio=settings.warmup_ratio,
        max_epochs=max_epochs,
        expected_epochs=round(epochs, 2),
        expected_seconds={
            "training": round(train * epochs * workload.train_cases, 1),
            "each_validation": round(predict * workload.validation_cases, 1),
            "test": round(predict * workload.test_cases, 1),
        },
        reasons=reasons,
    )


def _choose_effort(
    shape: ModelShape, workload: Workload, settings: Settings, *, on_cpu: bool, speed: float, seconds: float
) -> Effort:
    """The most thorough effort that leaves enough epochs. Depth goes first, and only on a CPU."""
    deepest = min(settings.layers or shape.layers, shape.layers) if shape.can_be_cut else shape.layers
    may_cut = on_cpu and shape.can_be_cut and not settings.layers
    depths = [deepest, *(depth for depth in (12, 8, 6, 4) if may_cut and depth < deepest)]

    def effort(layers: int, focus_words: int | None = None) -> Effort:
        frozen = (settings.frozen_layers or 0) if shape.can_be_cut else 0
        return Effort(layers, min(frozen, layers - 1), focus_words)

    def focused(layers: int, floor: int) -> list[Effort]:
        budgets = (round(floor * 1.2**step) for step in reversed(range(24)))
        return [effort(layers, words) for words in budgets if settings.focus and words < workload.words.max()]

    ladder = [effort(layers) for layers in depths]
    ladder += focused(depths[-1], FOCUS_FLOOR_CPU if on_cpu else FOCUS_FLOOR_GPU)
    wanted = settings.epochs or (enough_epochs(workload.train_cases) if on_cpu else 2)
    for step in ladder:
        if step.epochs(workload, speed, seconds) >= wanted:
            return step
    if on_cpu and ladder[-1].epochs(workload, speed, seconds) < 2:
        layers = min(2, deepest) if may_cut else deepest
        return [effort(layers), *focused(layers, FOCUS_FLOOR_HURRIED)][-1]
    return ladder[-1]


def _fit_memory(
    shape: ModelShape, effort: Effort, hardware: Hardware, settings: Settings, window: int
) -> tuple[bool, bool, int]:
    """Whether LoRA and gradient checkpointing are needed, and how many tokens fit one forward pass."""
    body = (shape.parameters - shape.embedding_parameters) * effort.layers / shape.layers
    # Embeddings stay frozen. Each weight has a half-precision copy, and a trained one a gradient and two moments.
    loaded = 4 * shape.embedding_parameters + 6 * body
    # Autograd keeps about 24 values per token, unit of width and layer.
    per_layer = shape.width * (48 if hardware.device == "cuda" else 96)

    def tokens(lora: bool, checkpointing: bool) -> float:
        room = 0.85 * hardware.free_bytes - loaded - (0 if lora else 12 * body)
        return room / (per_layer * (2 + effort.layers / 10 if checkpointing else effort.layers))

    options = [
        (lora, checkpointing)
        for lora in ([False, True] if settings.lora is None else [settings.lora])
        for checkpointing in (
            [False, True] if settings.gradient_checkpointing is None else [settings.gradient_checkpointing]
        )
    ]
    lora, checkpointing = next((option for option in options if tokens(*option) >= 2 * window), options[-1])
    fitting = int(np.clip(tokens(lora, checkpointing), window, max(MOST_TOKENS_PER_PASS[hardware.device], window)))
    return lora, checkpointing, settings.windows_per_pass * window if settings.windows_per_pass else fitting

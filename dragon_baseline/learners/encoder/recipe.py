"""Choose how to fine-tune an encoder, from the data, the hardware and the time that is left."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.settings import Precision, Settings

FORWARD_SHARE = 1 / 3  # of the cost of a training step
EXPECTED_VALIDATIONS = 3
FEWEST_EPOCHS = 3
FEWEST_LAYERS = 4  # unless even two epochs would not fit
MOST_TOKENS_PER_PASS = {"cuda": 16_384, "mps": 4_096, "cpu": 2_048}
# The shortest selections of passages, in words, that a report may be brought back to.
FOCUS_FLOOR = {"cpu": 64, "gpu": 300}
HURRIED_FOCUS_FLOOR = {"cpu": 32, "gpu": 100}
# The organisers' baseline trains for five epochs in batches of eight. On a GPU we make at least as many updates.
BASELINE_UPDATES_PER_CASE = 5 / 8
WANTED_UPDATES = {"cpu": 500, "gpu": 1_250}
# On a GPU, AdamW's update of a large model takes as long as a few hundred tokens do. This is a T4's, by its bandwidth.
UPDATE_SECONDS_PER_WEIGHT = 2e-10
# On a CPU, casting and updating the weights costs each step as much as this many tokens. A batch should outweigh that.
STEP_TOKENS, LEAST_BATCH_TOKENS = 80, 256
LENGTH_MULTIPLE = 8  # in bf16, a CPU compiles code for each shape of batch, so shapes should repeat


@dataclass(frozen=True)
class ModelShape:
    name: str
    layers: int
    width: int
    longest_window: int
    parameters: int
    embedding_parameters: int
    can_be_cut: bool = True  # it has a plain list of layers
    window_multiple: int = 1  # a Longformer pads each window to a multiple of its attention window

    @property
    def is_longformer(self) -> bool:
        return self.window_multiple > 1

    def padded(self, tokens: Any) -> Any:
        return np.ceil(tokens / self.window_multiple) * self.window_multiple if self.is_longformer else tokens

    def window(self, workload: "Workload", hardware: Hardware, settings: Settings) -> int:
        """A Longformer's cost grows no faster than the text, so its window holds as much of a report as it can."""
        if not self.is_longformer:
            return min(settings.window or (256 if hardware.device == "cpu" else 512), self.longest_window)
        longest = self.longest_window // self.window_multiple * self.window_multiple
        return min(settings.window or int(self.padded(workload.tokens(None).max())), longest)

    def typical_length(self, workload: "Workload", hardware: Hardware, settings: Settings) -> int:
        """The length of the windows that the speed is measured on."""
        longest = self.window(workload, hardware, settings)
        if hardware.device == "cpu" and not self.is_longformer:  # there, long reports are mostly cut down by the focus
            longest = min(longest, 128)
        return int(min(self.padded(max(workload.tokens(None).mean(), 16)), longest))


@dataclass(frozen=True)
class Workload:
    words: np.ndarray  # of each report in a sample of the training split
    tokens_per_word: float
    question_tokens: float
    train_cases: int
    validation_cases: int
    test_cases: int

    def tokens(self, focus_words: int | None) -> np.ndarray:
        return np.minimum(self.words, focus_words or np.inf) * self.tokens_per_word + self.question_tokens + 3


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
    # Plans and models of the first release lack these, and the defaults are what it did.
    expected_updates: int | None = None
    line_breaks: bool = False
    global_attention: bool = False
    hints: bool = True
    hint_learning_rate: float | None = Field(default=None, gt=0)  # by default the head's
    length_multiple: int = Field(default=1, ge=1)  # that each forward pass is padded to


@dataclass(frozen=True)
class Effort:
    """One way to trade depth and reading for speed."""

    layers: int
    frozen: int
    focus_words: int | None


@dataclass(frozen=True)
class Budget:
    """What the time that is left buys."""

    shape: ModelShape
    workload: Workload
    speed: float
    seconds: float
    update_seconds: float  # of one update by the optimiser
    on_cpu: bool

    def least_batch(self, effort: Effort) -> int:
        tokens = self.workload.tokens(effort.focus_words).mean()
        return int(np.clip(LEAST_BATCH_TOKENS / tokens, 4, 12)) if self.on_cpu else 4

    def seconds_per_case(self, effort: Effort, batch_size: int) -> tuple[float, float]:
        """To train on a case, and to predict one."""
        per_layer = float(self.shape.padded(self.workload.tokens(effort.focus_words)).mean()) / self.speed
        trained = effort.layers - effort.frozen * (1 - FORWARD_SHARE)
        per_step = self.update_seconds + self.on_cpu * STEP_TOKENS * trained / self.speed
        return per_layer * trained + per_step / batch_size, per_layer * effort.layers * FORWARD_SHARE

    def epochs(self, effort: Effort, batch_size: int | None = None) -> float:
        train, predict = self.seconds_per_case(effort, batch_size or self.least_batch(effort))
        predictions = self.workload.test_cases + EXPECTED_VALIDATIONS * self.workload.validation_cases
        return (self.seconds - predict * predictions) / (train * self.workload.train_cases)


def enough_epochs(train_cases: int) -> float:
    """A small training set needs more passes to get enough updates."""
    return float(np.clip(2_000 / train_cases, FEWEST_EPOCHS, 6))


def focus_budgets(workload: Workload, floor: int) -> list[int]:
    """The numbers of words that a report may be brought back to, the largest first."""
    budgets = (round(floor * 1.2**step) for step in reversed(range(24)))
    return [words for words in budgets if words < workload.words.max()]


def explain_focus(words: int | None) -> str:
    if words is None:
        return "every passage is read"
    return f"reports are brought back to their {words} most telling words, to save time"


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
    on_cpu, cases = hardware.device == "cpu", workload.train_cases
    update_seconds = 0 if on_cpu else UPDATE_SECONDS_PER_WEIGHT * (shape.parameters - shape.embedding_parameters)
    budget = Budget(shape, workload, speed, seconds, update_seconds, on_cpu)
    effort = _choose_effort(budget, settings)
    # A GPU gets more epochs than most tasks need, and validation ends the training.
    max_epochs = settings.epochs or float(np.clip(8_000 / cases, 4, 20) if on_cpu else np.clip(20_000 / cases, 8, 25))
    batch_size = settings.batch_size or _choose_batch_size(budget, effort, max_epochs)
    epochs = float(np.clip(budget.epochs(effort, batch_size), 0, max_epochs))
    window = shape.window(workload, hardware, settings)
    lora, checkpointing, tokens_per_pass = _fit_memory(shape, effort, hardware, settings, window)
    is_large, is_plain = shape.width >= 1024, bool(settings.plain_fine_tuning)
    rate = (1e-5 if is_plain else 2e-5) if is_large else 5e-5 if shape.width >= 768 else 2e-4
    if lora:
        rate = min(10 * rate, 1e-3)
    elif effort.layers < shape.layers and shape.width >= 768:
        rate *= 2  # a shallow stack is stable, and has little time
    train, predict = budget.seconds_per_case(effort, batch_size)
    reasons = [
        f"{hardware.name} trains all layers of this model on {speed / shape.layers:,.0f} tokens a second",
        f"{seconds:.0f} s allow {epochs:.1f} epochs on {effort.layers} of {shape.layers} layers",
        explain_focus(effort.focus_words),
        f"{hardware.free_bytes / 2**30:.1f} GiB of free memory hold {tokens_per_pass} tokens at a time",
    ]
    return Recipe(
        model=shape.name,
        seed=seed,
        threads=hardware.threads,
        precision=settings.precision or hardware.precision,
        layers=effort.layers,
        frozen_layers=effort.frozen,
        lora=lora,
        gradient_checkpointing=checkpointing,
        dropout=not on_cpu,  # drawing its masks takes a fifth of a CPU's time
        window=window,
        overlap=min(window // 8, 64) if settings.overlap else 0,
        focus_words=effort.focus_words,
        # Cases that there is no time to train on are not worth tokenising either.
        train_cases=min(workload.train_cases, max(math.ceil(1.2 * epochs * workload.train_cases), 200)),
        batch_size=batch_size,
        tokens_per_pass=tokens_per_pass,
        learning_rate=settings.learning_rate or rate,
        head_learning_rate=2e-3 if shape.width < 768 else 5e-4,
        layer_decay=0.95 if effort.layers > 6 and not (settings.learning_rate or is_plain) else 1.0,
        warmup_ratio=settings.warmup_ratio,
        max_epochs=max_epochs,
        expected_epochs=round(epochs, 2),
        expected_seconds={
            "training": round(train * epochs * workload.train_cases, 1),
            "each_validation": round(predict * workload.validation_cases, 1),
            "test": round(predict * workload.test_cases, 1),
        },
        reasons=reasons,
        expected_updates=int(epochs * math.ceil(cases / batch_size)),
        line_breaks=True,
        length_multiple=math.gcd(LENGTH_MULTIPLE, window) if on_cpu and settings.precision == "bf16" else 1,
        global_attention=shape.is_longformer,
        hints=not is_plain,
        hint_learning_rate=1e-4 if is_large else None,  # a deep stack is upset by input that moves fast
    )


def _choose_batch_size(budget: Budget, effort: Effort, max_epochs: float) -> int:
    """The largest batch, from 4 to 32, that still gives enough updates."""
    cases, on_cpu = budget.workload.train_cases, budget.on_cpu
    wanted = WANTED_UPDATES["cpu"] if on_cpu else max(WANTED_UPDATES["gpu"], BASELINE_UPDATES_PER_CASE * cases)
    # The margin is for a machine that turns out slower than it was measured to be.
    margin = 1 if on_cpu else 0.8
    least = 4 if budget.epochs(effort, 4) >= max_epochs else budget.least_batch(effort)
    sizes = range(32, least, -1)
    return next((n for n in sizes if min(margin * budget.epochs(effort, n), max_epochs) * cases / n >= wanted), least)


def _choose_effort(budget: Budget, settings: Settings) -> Effort:
    """The most thorough effort that leaves enough epochs. Depth goes first, and only on a CPU."""
    shape, workload, on_cpu = budget.shape, budget.workload, budget.on_cpu
    kind = "cpu" if on_cpu else "gpu"
    deepest = min(settings.layers or shape.layers, shape.layers) if shape.can_be_cut else shape.layers
    may_cut = on_cpu and shape.can_be_cut and not settings.layers
    depths = [deepest, *(depth for depth in (12, 8, 6, FEWEST_LAYERS) if may_cut and depth < deepest)]

    def effort(layers: int, focus_words: int | None = None) -> Effort:
        frozen = (settings.frozen_layers or 0) if shape.can_be_cut else 0
        return Effort(layers, min(frozen, layers - 1), focus_words)

    def focused(layers: int, floor: int) -> list[Effort]:
        return [effort(layers, words) for words in focus_budgets(workload, floor) if settings.focus]

    ladder = [effort(layers) for layers in depths]
    ladder += focused(depths[-1], FOCUS_FLOOR[kind])
    wanted = settings.epochs or (enough_epochs(workload.train_cases) if on_cpu else FEWEST_EPOCHS)
    if enough := next((step for step in ladder if budget.epochs(step) >= wanted), None):
        return enough
    if budget.epochs(ladder[-1]) >= 2:
        return ladder[-1]
    layers = min(2, deepest) if may_cut else deepest
    hurried = [effort(layers), *focused(layers, HURRIED_FOCUS_FLOOR[kind])]
    return hurried[-1] if on_cpu else next((step for step in hurried if budget.epochs(step) >= 2), hurried[-1])


def _fit_memory(
    shape: ModelShape, effort: Effort, hardware: Hardware, settings: Settings, window: int
) -> tuple[bool, bool, int]:
    """Whether LoRA and gradient checkpointing are needed, and how many tokens fit one forward pass."""
    body = (shape.parameters - shape.embedding_parameters) * effort.layers / shape.layers
    # Embeddings stay frozen. Each weight has a half-precision copy, and a trained one a gradient and two moments.
    loaded = 4 * shape.embedding_parameters + 6 * body
    # Autograd keeps about 24 values per token, unit of width and layer.
    per_layer = shape.width * (48 if hardware.device == "cuda" else 96)
    if shape.is_longformer:  # its attention is not fused, and keeps each token's weights over its window
        per_layer *= 3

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

"""Choose how to fine-tune an encoder, from the data, the memory and the time that is left."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dragon_baseline.learners.encoder.effort import USUAL_BATCH, USUAL_EPOCHS, Budget, Effort, ModelShape
from dragon_baseline.learners.encoder.windows import Windower
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.settings import Precision, Settings

MOST_TOKENS_PER_PASS = {"cuda": 16_384, "mps": 4_096, "cpu": 2_048}
# To give this many updates, a batch shrinks. If that is not enough, there are more epochs.
FEWEST_UPDATES, SMALLEST_BATCH, MOST_EPOCHS = 80, 4, 25
LENGTH_MULTIPLE = 8  # in bf16, a CPU compiles code for each shape of batch, so shapes should repeat


class BaseRecipe(BaseModel):
    """How an encoder reads, which a probe and the fine-tuning that starts from it have in common."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    seed: int
    threads: int = Field(ge=1)
    precision: Precision
    layers: int = Field(ge=1)
    window: int = Field(ge=16)
    overlap: int = Field(ge=0)
    focus_words: int | None = Field(ge=1)  # None reads every passage
    line_breaks: bool = True
    question_last: bool = True
    expected_seconds: dict[str, float]
    reasons: list[str]

    @property
    def effort(self) -> Effort:
        return Effort(self.layers, self.window, self.focus_words)

    def windower(self, tokenizer: Any, multiple: int) -> Windower:
        return Windower(
            tokenizer,
            size=self.window,
            overlap=self.overlap,
            line_breaks=self.line_breaks,
            multiple=multiple,
            question_last=self.question_last,
        )


def base_recipe(budget: Budget, effort: Effort, hardware: Hardware, seed: int) -> dict[str, Any]:
    return {
        "model": budget.shape.name,
        "seed": seed,
        "threads": hardware.threads,
        "precision": budget.settings.precision or hardware.precision,
        "layers": effort.layers,
        "window": effort.window,
        "overlap": effort.overlap(budget.settings),
        "focus_words": effort.focus_words,
        "line_breaks": True,
        # A model for inference was trained with the premise first. A Longformer's global tokens are its first.
        "question_last": not budget.shape.is_longformer,
    }


class Recipe(BaseRecipe):
    lora: bool
    gradient_checkpointing: bool
    train_cases: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    tokens_per_pass: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    head_learning_rate: float = Field(gt=0)
    warmup_ratio: float = Field(ge=0, lt=1)
    max_epochs: float = Field(gt=0)
    expected_epochs: float
    # Plans and models of earlier releases lack these, and the defaults are what those did.
    expected_updates: int | None = None
    line_breaks: bool = False
    question_last: bool = False
    global_attention: bool = False
    hints: bool = True
    hint_learning_rate: float | None = Field(default=None, gt=0)  # by default the head's
    length_multiple: int = Field(default=1, ge=1)  # that each forward pass is padded to
    cuda_graphs: bool = False
    from_probe: bool = False
    weight_decay: float = Field(default=0.01, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Recipes of earlier releases also name three ways to train that gained nothing."""
        cut = ("dropout", "layer_decay", "frozen_layers")
        return {name: own for name, own in stored.items() if name not in cut} if isinstance(stored, dict) else stored


def plan_recipe(budget: Budget, effort: Effort, hardware: Hardware, *, from_probe: bool, seed: int) -> Recipe:
    shape, workload, settings = budget.shape, budget.workload, budget.settings
    cases, speed = workload.train_cases, budget.speeds[effort.window]
    max_epochs = settings.epochs or float(np.clip(FEWEST_UPDATES * SMALLEST_BATCH / cases, USUAL_EPOCHS, MOST_EPOCHS))
    batch_size = settings.batch_size or _choose_batch_size(budget, effort, max_epochs)
    epochs = float(np.clip(budget.epochs(effort, batch_size), 0, max_epochs))
    lora, checkpointing, tokens_per_pass = _fit_memory(shape, effort, hardware, settings)
    is_large, is_plain = shape.width >= 1024, bool(settings.plain_fine_tuning)
    rate = (1e-5 if is_plain else 2e-5) if is_large else 5e-5 if shape.width >= 768 else 2e-4
    if shape.width >= 768 and effort.layers < shape.layers and not is_plain:
        rate *= 2  # a shallower stack bears it, and learns more in few updates
    compiles = hardware.device == "cpu" and settings.precision == "bf16"
    can_replay = hardware.device == "cuda" and shape.takes_full_mask and not checkpointing
    wants_graphs = hardware.outruns_python if settings.cuda_graphs is None else settings.cuda_graphs
    return Recipe(
        **base_recipe(budget, effort, hardware, seed),
        from_probe=from_probe,
        lora=lora,
        gradient_checkpointing=checkpointing,
        # Cases that there is no time to train on are not worth tokenising either.
        train_cases=min(cases, max(math.ceil(1.2 * epochs * cases), 200)),
        batch_size=batch_size,
        tokens_per_pass=tokens_per_pass,
        learning_rate=settings.learning_rate or (min(10 * rate, 1e-3) if lora else rate),
        head_learning_rate=2e-3 if shape.width < 768 else 5e-4,
        weight_decay=settings.weight_decay,
        warmup_ratio=settings.warmup_ratio,
        max_epochs=max_epochs,
        expected_epochs=round(epochs, 2),
        expected_updates=int(epochs * math.ceil(cases / batch_size)),
        expected_seconds={
            "training": round(budget.training_seconds(effort, batch_size) * epochs * cases, 1),
            "each_validation": round(budget.reading_seconds(effort) * workload.validation_cases, 1),
            "test": round(budget.reading_seconds(effort) * workload.test_cases, 1),
        },
        reasons=[
            f"{hardware.name} trains all layers of this model on {speed / shape.layers:,.0f} tokens a second",
            f"{budget.seconds:.0f} s allow {epochs:.1f} epochs on {effort.layers} of {shape.layers} layers",
            effort.explain_focus(),
            f"{hardware.free_bytes / 2**30:.1f} GiB of free memory hold {tokens_per_pass} tokens at a time",
        ],
        length_multiple=math.gcd(LENGTH_MULTIPLE, effort.window) if compiles else 1,
        cuda_graphs=can_replay and wants_graphs,
        global_attention=shape.is_longformer,
        hints=not is_plain,
        hint_learning_rate=1e-4 if is_large else None,  # a deep stack is upset by input that moves fast
    )


def _choose_batch_size(budget: Budget, effort: Effort, max_epochs: float) -> int:
    def gives_enough(size: int) -> bool:
        return min(budget.epochs(effort, size), max_epochs) * budget.workload.train_cases / size >= FEWEST_UPDATES

    return next(filter(gives_enough, range(USUAL_BATCH, SMALLEST_BATCH, -1)), SMALLEST_BATCH)


def _fit_memory(shape: ModelShape, effort: Effort, hardware: Hardware, settings: Settings) -> tuple[bool, bool, int]:
    """Whether LoRA and gradient checkpointing are needed, and how many tokens fit one forward pass."""
    body, window = shape.weights_per_layer * effort.layers, effort.window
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

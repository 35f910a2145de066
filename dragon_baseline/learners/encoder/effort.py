"""How deep and how much an encoder can read in the time that is left. Only its speed tells the devices apart."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dragon_baseline.settings import Settings

FORWARD_SHARE = 1 / 3  # of the cost of a training step
EXPECTED_VALIDATIONS = 3
USUAL_EPOCHS, USUAL_BATCH = 5, 8
# Fine-tuning adds to a probe when it has time for these epochs or, on a large split, for these cases.
FEWEST_EPOCHS, MANY_CASES = 3, 8_000
LONG_WINDOW, SHORT_WINDOW, SHORT_PAIR_WINDOW = 512, 128, 256
SHORT_WINDOW_GAIN = 1.25  # in speed; for less, a long window's context is not given up
# The words that a report may be brought back to: which loses little, which loses some, and as a last resort.
MILD_FOCUS, NARROW_FOCUS, NARROWEST_FOCUS = 300, 96, 32
FEW_CASES = 400  # with fewer, the top layers are left out even if there is time for them
FEWEST_LAYERS = 4  # unless even the narrowest focus is too slow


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


@dataclass(frozen=True)
class ModelShape:
    name: str
    layers: int
    width: int
    longest_window: int
    parameters: int
    embedding_parameters: int
    can_be_cut: bool = True  # it has a plain list of layers
    takes_full_mask: bool = False  # so that its passes never wait for the GPU, and can be captured
    window_multiple: int = 1  # a Longformer pads each window to a multiple of its attention window

    @property
    def is_longformer(self) -> bool:
        return self.window_multiple > 1

    @property
    def weights_per_layer(self) -> float:
        return (self.parameters - self.embedding_parameters) / self.layers

    def padded(self, tokens: Any) -> Any:
        return np.ceil(tokens / self.window_multiple) * self.window_multiple if self.is_longformer else tokens

    def windows(self, workload: Workload, settings: Settings) -> list[int]:
        """The usual window, and then a shorter one if attention could cost less in that."""
        longest = self.longest_window // self.window_multiple * self.window_multiple
        if self.is_longformer:  # its cost grows no faster than the text, so its window holds all that it can
            return [min(settings.window or int(self.padded(workload.tokens(None).max())), longest)]
        usual = min(settings.window or LONG_WINDOW, longest)
        short = SHORT_PAIR_WINDOW if workload.question_tokens else SHORT_WINDOW  # each window repeats the question
        return [usual] if settings.window or short >= min(usual, workload.tokens(None).mean()) else [usual, short]

    def typical_length(self, workload: Workload, window: int) -> int:
        """The length of the windows that the speed is measured on."""
        return int(min(self.padded(max(workload.tokens(None).mean(), 16)), window))


@dataclass(frozen=True)
class Effort:
    """One way to trade depth and reading for speed."""

    layers: int
    window: int
    focus_words: int | None = None

    def overlap(self, settings: Settings) -> int:
        return min(self.window // 8, 64) if settings.overlap else 0

    def explain_focus(self) -> str:
        if self.focus_words is None:
            return "every passage is read"
        return f"reports are brought back to their {self.focus_words} most telling words, to save time"


@dataclass(frozen=True)
class Budget:
    """What the time that is left buys."""

    shape: ModelShape
    workload: Workload
    settings: Settings
    seconds: float
    speeds: Mapping[int, float]  # by window, the longest first: tokens a second that one layer trains on
    update_seconds: float = 0  # of one update of one layer by the optimiser

    def tokens_per_case(self, effort: Effort) -> float:
        tokens = self.workload.tokens(effort.focus_words)
        repeated = (tokens // effort.window) * (effort.overlap(self.settings) + self.workload.question_tokens)
        return float(self.shape.padded(tokens + repeated).mean())

    def reading_seconds(self, effort: Effort) -> float:
        """To predict one case."""
        return FORWARD_SHARE * effort.layers * self.tokens_per_case(effort) / self.speeds[effort.window]

    def training_seconds(self, effort: Effort, batch_size: int = USUAL_BATCH) -> float:
        """To train on one case."""
        return self.reading_seconds(effort) / FORWARD_SHARE + effort.layers * self.update_seconds / batch_size

    def epochs(self, effort: Effort, batch_size: int = USUAL_BATCH) -> float:
        predictions = self.workload.test_cases + EXPECTED_VALIDATIONS * self.workload.validation_cases
        seconds = self.seconds - self.reading_seconds(effort) * predictions
        return seconds / (self.training_seconds(effort, batch_size) * self.workload.train_cases)

    def adds_to_a_probe(self, effort: Effort) -> bool:
        """An encoder that is fine-tuned in a hurry, or on a small part of each report, ends with no weight."""
        epochs = self.epochs(effort)
        reads_most = effort.focus_words is None or effort.focus_words >= MILD_FOCUS
        return (reads_most and epochs >= FEWEST_EPOCHS) or epochs * self.workload.train_cases >= MANY_CASES

    def whole_reading(self) -> list[Effort]:
        """The ways to read every passage, the most thorough first.

        The top layers serve a model's own task, and it takes many cases to teach them another. Comparing two texts
        needs a few more layers than reading one.
        """
        shape, settings = self.shape, self.settings
        share = 5 / 6 if self.workload.question_tokens else 2 / 3
        depths = [shape.layers, max(round(share * shape.layers), min(shape.layers, FEWEST_LAYERS))]
        if not shape.can_be_cut:
            depths = [shape.layers]
        elif settings.layers:
            depths = [min(settings.layers, shape.layers)]
        elif self.workload.train_cases < FEW_CASES and not settings.plain_fine_tuning:
            del depths[0]
        usual, *shorter = self.speeds
        windows = [usual, *(own for own in shorter if self.speeds[own] >= SHORT_WINDOW_GAIN * self.speeds[usual])]
        return [Effort(layers, window) for layers in depths for window in windows]

    def focused(self, effort: Effort, fewest_words: int) -> list[Effort]:
        """The same effort on fewer and fewer words of each report."""
        sizes = [round(fewest_words * 1.2**step) for step in reversed(range(24))] if self.settings.focus else []
        return [replace(effort, focus_words=words) for words in sizes if words < self.workload.words.max()]

    def last_resorts(self) -> list[Effort]:
        """Ever cheaper ways to give some answer."""
        lightest = self.whole_reading()[-1]
        may_cut = self.shape.can_be_cut and not self.settings.layers
        shallow, shallowest = (
            replace(lightest, layers=min(layers, lightest.layers)) if may_cut else lightest
            for layers in (FEWEST_LAYERS, 2)
        )
        last = [shallowest, *self.focused(shallowest, NARROWEST_FOCUS)][-1]
        return [lightest, *self.focused(lightest, NARROW_FOCUS), shallow, *self.focused(shallow, NARROWEST_FOCUS), last]


def enough_epochs(train_cases: int) -> float:
    """A small training set needs more passes to get enough updates."""
    return float(np.clip(2_000 / train_cases, FEWEST_EPOCHS, USUAL_EPOCHS))


def choose_effort(budget: Budget, left_for: Callable[[Effort], Budget] | None = None) -> Effort | None:
    """The most thorough effort that leaves fine-tuning enough epochs. None if fine-tuning would add nothing.

    `left_for` gives what remains of the budget once a probe has read with the same effort.
    """
    own = left_for or (lambda _: budget)
    whole = budget.whole_reading()
    mild = [*whole, *budget.focused(whole[-1], MILD_FOCUS)]
    wanted = budget.settings.epochs or enough_epochs(budget.workload.train_cases)
    if enough := next((effort for effort in mild if own(effort).epochs(effort) >= wanted), None):
        return enough
    narrow = [effort for effort in budget.focused(whole[-1], NARROW_FOCUS) if (effort.focus_words or 0) < MILD_FOCUS]
    return next((effort for effort in [mild[-1], *narrow] if own(effort).adds_to_a_probe(effort)), None)


def choose_any_effort(budget: Budget, left_for: Callable[[Effort], Budget] | None = None) -> Effort:
    """For fine-tuning that was asked for, or that has no probe to fall back on."""
    own = left_for or (lambda _: budget)
    resorts, wanted = budget.last_resorts(), min(budget.settings.epochs or 2, 2)
    fitting = (effort for effort in resorts if own(effort).epochs(effort) >= wanted)
    return choose_effort(budget, left_for) or next(fitting, resorts[-1])

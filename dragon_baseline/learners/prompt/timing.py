"""Estimate how long a way to prompt takes, from the tokens that it needs and the speed seen so far."""

import time
from dataclasses import replace
from functools import cache

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.prompt.forms.base import CaseWindow
from dragon_baseline.learners.prompt.model import PromptModel, Style
from dragon_baseline.llm.prompts import Demonstration, Prompt
from dragon_baseline.task.sampling import Size, sample

# Writing one token, and weighing one option, take as long as reading this many tokens.
WRITING_COST, OPTION_COST = 8, 6


class PromptTimer:
    def __init__(self, setup: TrainingSetup, model: PromptModel) -> None:
        self._model = model
        self._sample = sample(setup.train, characters=15_000, seed=setup.seed, fewest=4)[:40]
        self._sample_tokens = cache(self._count_sample_tokens)
        self.seconds_per_token = self._probe()

    def seconds(self, style: Style, *sizes: Size) -> float:
        return self.seconds_per_token * sum(self.tokens(style, size) for size in sizes)

    def tokens(self, style: Style, size: Size) -> float:
        """A report's own tokens go by its length, unless that is capped. The rest are the same for every case."""
        (text, rest), own = self._sample_tokens(style), Size.of(self._sample)
        cases, length = size.cases / own.cases, size.characters / max(own.characters, 1)
        if style.report_words:
            return (text + rest) * cases
        return text * length + rest * (length if self._model.layout.given_words else cases)

    def _count_sample_tokens(self, style: Style) -> tuple[int, int]:
        windows = replace(self._model, style=style).write(self._sample)
        text = sum(self._model.llm.count(window.prompt.text) for window in windows)
        return text, sum(map(self._window_tokens, windows)) - text

    def _window_tokens(self, window: CaseWindow) -> int:
        llm, form, prompt = self._model.llm, self._model.form, window.prompt
        questions, tokens = len(form.questions(prompt)), llm.measure(prompt)
        if llm.caches_prefixes:
            tokens += 16 * questions - llm.measure(Prompt(prompt.instruction, (), ""))
        else:
            tokens *= questions
        if form.options_to_weigh:
            return tokens + OPTION_COST * form.options_to_weigh
        return tokens + WRITING_COST * llm.count(form.reply(window.piece, self._sample[window.case].label))

    def _probe(self) -> float:
        """A first guess at the speed. The first call also loads the model, so it is the second that is timed."""
        llm, shown = self._model.llm, (Demonstration("Is 7 a number?", "yes"),)
        llm.weigh([Prompt("", shown, "Is 8 a number?")], [["no", "yes"]])
        numbers = np.random.default_rng(0).integers(100, size=(4, 16))
        prompts = [Prompt("", shown, " ".join(map(str, row)), "Is 7 among them?") for row in numbers]
        started = time.monotonic()
        llm.weigh(prompts, [["no", "yes"]] * len(prompts))
        return (time.monotonic() - started) / sum(llm.count(prompt.text) + 32 + 2 * OPTION_COST for prompt in prompts)

"""Foresee how long a way of prompting takes, from the tokens that it needs and the speed seen so far."""

import time
from dataclasses import replace
from functools import cache

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.prompt.forms.base import Asked
from dragon_baseline.learners.prompt.prompter import Prompter
from dragon_baseline.learners.prompt.styles import Style
from dragon_baseline.llm.prompts import Example, Prompt
from dragon_baseline.task.sampling import Size, sample

# In tokens read: a token written, and one option weighed.
WRITING_COST, OPTION_COST = 8, 6
SAMPLE_CHARACTERS, FEWEST_SAMPLED = 15_000, 4


class Meter:
    def __init__(self, job: TrainingSetup, prompter: Prompter) -> None:
        self._prompter = prompter
        self._sample = sample(job.train, characters=SAMPLE_CHARACTERS, seed=job.seed, fewest=FEWEST_SAMPLED)[:40]
        self._size = Size.of(self._sample)
        self._work = cache(self._measure_work)
        self.seconds_per_token = self._probe()

    def seconds(self, style: Style, size: Size) -> float:
        return self.seconds_per_token * self._tokens(style, size)

    def observe(self, style: Style, size: Size, seconds: float) -> None:
        self.seconds_per_token = seconds / max(self._tokens(style, size), 1)

    def _tokens(self, style: Style, size: Size) -> float:
        """A report's own tokens go by its length, unless that is capped. The rest are the same for every case."""
        text, rest = self._work(style)
        cases, length = size.cases / self._size.cases, size.characters / max(self._size.characters, 1)
        if style.report_words:
            return (text + rest) * cases
        return text * length + rest * (length if self._prompter.layout.given_words else cases)

    def _measure_work(self, style: Style) -> tuple[int, float]:
        asked = self._prompter.write(self._sample, style)
        text = sum(self._prompter.llm.count(one.prompt.text) for one in asked)
        return text, sum(map(self._window_cost, asked)) - text

    def _window_cost(self, asked: Asked) -> float:
        llm, form, prompt = self._prompter.llm, self._prompter.form, asked.prompt
        questions, tokens = len(form.questions(prompt)), llm.measure(prompt)
        if llm.shares_starts:
            tokens += 16 * questions - llm.measure(replace(prompt, examples=(), text="", question=""))
        else:
            tokens *= questions
        if form.options_to_weigh:
            return tokens + OPTION_COST * form.options_to_weigh
        return tokens + WRITING_COST * llm.count(form.reply(asked.piece, self._sample[asked.case].label))

    def _probe(self) -> float:
        """The first call also loads the model, so it is the second that is timed."""
        llm = self._prompter.llm
        shown = (Example("Is 7 a number?", "yes"),)
        llm.weigh([Prompt("", shown, "Is 8 a number?")], [["no", "yes"]])
        numbers = np.random.default_rng(0).integers(100, size=(4, 16))
        prompts = [Prompt("", shown, " ".join(map(str, row)), "Is 7 among them?") for row in numbers]
        started = time.monotonic()
        llm.weigh(prompts, [["no", "yes"]] * len(prompts))
        tokens = sum(llm.count(prompt.text) + 32 + 2 * OPTION_COST for prompt in prompts)
        return (time.monotonic() - started) / tokens

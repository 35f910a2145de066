"""The prompt learner: the best way to prompt that there is time for, and then the same model fine-tuned."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from pydantic import BaseModel, Field

from dragon_baseline.errors import InputError
from dragon_baseline.learners.base import Attempt, Learner, Predictor, Skipped, TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.prompt.meter import Meter
from dragon_baseline.learners.prompt.model import PromptModel
from dragon_baseline.learners.prompt.prompter import Prompter
from dragon_baseline.learners.prompt.styles import REPORT_LADDER, Style, ladder
from dragon_baseline.learners.prompt.trials import FEWEST_TO_JUDGE, Trial
from dragon_baseline.learners.prompt.tuning import affordable_steps, tune
from dragon_baseline.llm import open_language_model
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.log import logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.labels import Label
from dragon_baseline.task.sampling import Size
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout

PROMPTED, TUNED = "prompt", "prompt-tuned"
MARGIN = 1.12  # on every estimate of time
FIRST_TRY_SHARE = 0.5  # of the time: the first way to be tried is a cheap one, as the speed is still a guess
TRIAL_SHARE, LARGEST_TRIAL = 0.03, 48  # of the time for that first trial, and in cases
SCOUTING_SHARE, LARGEST_SCOUTING = 0.2, 150  # of the time that prompting would get, and in cases
WEAK_LOSS = 0.7  # as a share of the loss of not reading; above it, prompting has not grasped the task
SHORTER_SCHEDULE = 0.6  # of the steps of fine-tuning; less than this is clearly worse
TOKENS_PER_WORD = 3  # at most, in the languages of our users


class PromptPlan(BaseModel):
    llm: str
    style: Style
    chunk_cases: int = Field(ge=1)  # asked about at a time
    steps: int = Field(default=0, ge=0)  # in the schedule of fine-tuning
    steps_made: int | None = Field(default=None, ge=0)
    expected_seconds: dict[str, float] = {}
    reasons: list[str] = []


class PromptLearner(Learner):
    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        super().__init__(setup, recorded)
        self.plans = {name: parse(PromptPlan, plan) for name, plan in (recorded or {}).items()}
        self.guideline = find_guideline(setup.settings, setup.task_name)
        self.llm = open_language_model(setup.settings)
        self._prompting_is_skipped = False
        if (tokens := self.llm.count(self.guideline)) > 0.8 * self.llm.context:
            raise InputError(
                f"The guideline takes {tokens:,} of the {self.llm.context:,} tokens that {self.llm.name} can hold. "
                "Shorten it, or raise the setting llm_context."
            )

    # These wait for the learner's turn, when no other learner is using the memory and the cores.
    @cached_property
    def prompter(self) -> Prompter:
        return Prompter.for_job(self.setup, self.llm)

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.setup, self.prompter)

    @property
    def wants_spare_time(self) -> bool:
        """For fine-tuning, which can learn a task that prompting is bad at. With no meter, the model did not load."""
        settings = self.setup.settings
        return settings.llm_tuning and not settings.llm_url and "meter" in vars(self)

    def scout(self, clock: Clock) -> None:
        """Find out, before the encoder gives up time for it, whether prompting is too slow or clearly behind."""
        try:
            self._take_a_look(clock)
        except Skipped:
            self._prompting_is_skipped = True
            raise
        finally:
            self.llm.unload()
        del self.meter  # the next one loads the weights again before it times anything

    def _take_a_look(self, clock: Clock) -> None:
        looking = clock.minus((1 - SCOUTING_SHARE) * clock.left)
        style = self._first_style(clock)
        trial = Trial(self.setup, PromptModel(self.prompter, style), self._chunk_cases(style, clock))
        rivals = self._rivals()
        while rivals and trial.unread and len(trial.read) < LARGEST_SCOUTING and looking.left > 0:
            trial.read_on(self.meter)
            trial.give_up_if_behind(rivals)

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        style = self._richest(self._ladder(clock), clock.left)
        plans = self.plans or ({PROMPTED: self._plan(style, self._chunk_cases(style, clock))} if style else {})
        return {name: plan.model_dump(mode="json") for name, plan in plans.items()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        if self.recorded is not None:
            for name in (name for name in (PROMPTED, TUNED) if name in self.plans):
                yield Attempt(name, partial(self._follow, name, self.plans[name], clock))
            return
        if not self._prompting_is_skipped:
            yield Attempt(PROMPTED, partial(self._prompt, clock))
        if self.wants_spare_time:
            if plan := self._plan_tuning(clock):
                yield Attempt(TUNED, partial(self._tune, plan, clock))
            else:
                logger.info("No time is left to fine-tune the language model")

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        return PromptModel.load(folder, target, layout, settings)

    def _prompt(self, clock: Clock) -> Trained:
        first = self._first_style(clock)
        chunk_cases = self._chunk_cases(first, clock)
        trials: list[Trial] = []

        def try_out(style: Style | None) -> None:
            if style and all(trial.model.style != style for trial in trials):
                trials.append(Trial(self.setup, PromptModel(self.prompter, style), chunk_cases))
                trials[-1].read_on(self.meter)
                logger.info(f"{PROMPTED}: {style}: loss {trials[-1].loss():.3f} on {len(trials[-1].read)} cases")

        def best() -> Trial:
            in_time = [trial for trial in trials if trial.seconds_to_finish(self.meter) * 1.03 < clock.left]
            return min(in_time, key=Trial.loss) if in_time else min(trials, key=lambda trial: trial.seconds)

        def affordable(style: Style) -> Style | None:
            """If trying it leaves the time to finish with the best so far."""
            needed = best().seconds_to_finish(self.meter) + self.meter.seconds(style, Size.of(trials[0].read))
            return style if MARGIN * needed < clock.left and self._seconds(style) < clock.left else None

        try_out(first)
        if self.setup.settings.examples is None and self._needs_no_examples():
            try_out(affordable(first.model_copy(update={"examples": 0})))
        self.meter.observe(first, Size.of(trials[0].read), trials[0].seconds)  # the pace with examples
        try_out(self._richest(self._ladder(clock), clock.left))
        if self.guideline:
            try_out(affordable(best().model.style.model_copy(update={"guideline": False})))
        chosen = best()
        if chosen.loss() > WEAK_LOSS and self._would_cramp_tuning(chosen.seconds_to_finish(self.meter), clock):
            raise Skipped(f"it was weak on {len(chosen.read)} validation cases, so its time goes to fine-tuning")
        return self._finish(PROMPTED, chosen, self._plan(chosen.model.style, chunk_cases), clock)

    def _would_cramp_tuning(self, seconds: float, clock: Clock) -> bool:
        if not self.wants_spare_time or not (now := self._plan_tuning(clock)):
            return False
        later = self._plan_tuning(clock.minus(seconds))
        return not later or later.steps < SHORTER_SCHEDULE * now.steps

    def _plan_tuning(self, clock: Clock) -> PromptPlan | None:
        """Training costs more than twice what reading does, so its prompts hold no examples and no guideline."""
        one_window = self.llm.context // (TOKENS_PER_WORD + 1)
        plans = []
        for words in [one_window, *(words for words in REPORT_LADDER if words and words < one_window)]:
            style = Style(examples=0, report_words=words)
            if steps := affordable_steps(self.setup, self.meter, style, clock.left - self._seconds(style)):
                plans.append(self._plan(style, self._chunk_cases(style, clock), steps))
        # Reading less of each report is only worth it for a clearly longer schedule.
        return next((plan for plan in plans if plan.steps >= SHORTER_SCHEDULE * plans[-1].steps), None)

    def _tune(self, plan: PromptPlan, clock: Clock) -> Trained:
        logger.info(f"{TUNED}: {plan.steps} steps of LoRA")
        return self._follow(TUNED, plan, clock, reserve=self._seconds(plan.style))

    def _follow(self, name: str, plan: PromptPlan, clock: Clock, reserve: float = 0.0) -> Trained:
        if plan.steps:
            made = tune(
                self.setup,
                self.prompter,
                plan.style,
                steps=plan.steps,
                stop_after=plan.steps if plan.steps_made is None else plan.steps_made,
                clock=clock.minus(reserve),
            )
            plan = plan.model_copy(update={"steps_made": made})
        trial = Trial(self.setup, PromptModel(self.prompter, plan.style), plan.chunk_cases)
        return self._finish(name, trial, plan, clock)

    def _finish(self, name: str, trial: Trial, plan: PromptPlan, clock: Clock) -> Trained:
        is_replay = self.recorded is not None
        probabilities = trial.finish(
            name, None if is_replay else self.meter, [] if is_replay else self._rivals(), clock
        )
        size, chunk_cases = self.setup.test_size, plan.chunk_cases
        if not is_replay and (share := clock.left / (MARGIN * trial.seconds_to_finish(self.meter) + 1e-6)) < 1:
            # Only a part of the test split will be answered. A first chunk that overran would lose that too.
            chunk_cases = min(chunk_cases, max(int(share * size.cases / 2), 1))
        chunk_characters = chunk_cases * size.characters // max(size.cases, 1)
        return Trained(
            trial.model, probabilities, plan.model_dump(mode="json"), chunk_characters, trial.model.tally.remarks
        )

    def _rivals(self) -> list[dict[str, Label]]:
        """The predictions of the best earlier candidate, if there is one."""
        job = self.setup
        best = sorted(self.rivals, key=self.validator.loss)[:1]
        uids = [case.uid for case in job.validation]
        return [
            dict(zip(uids, job.target.decide(probabilities, job.validation), strict=True)) for probabilities in best
        ]

    def _ladder(self, clock: Clock) -> list[Style]:
        """The styles that read as much of a report as there is time for."""
        for words in REPORT_LADDER:
            styles = ladder(self.setup.settings.examples, report_words=words, guideline=bool(self.guideline))
            if self._seconds(styles[0]) < clock.left:
                return styles
        bare = styles[0].model_copy(update={"examples": self.setup.settings.examples or 0})
        # With no other candidate, answers for a part of the test split are better than none.
        return [bare] if self._seconds(bare) < clock.left or not self.rivals else []

    def _first_style(self, clock: Clock) -> Style:
        if not (styles := self._ladder(clock)):
            raise TooSlow
        return self._richest(styles, FIRST_TRY_SHARE * clock.left) or styles[0]

    def _richest(self, styles: list[Style], seconds: float) -> Style | None:
        return next((style for style in reversed(styles) if self._seconds(style) < seconds), None)

    def _seconds(self, style: Style) -> float:
        sizes = Size.of(self.setup.validation), self.setup.test_size
        return MARGIN * sum(self.meter.seconds(style, size) for size in sizes)

    def _chunk_cases(self, style: Style, clock: Clock) -> int:
        validation = self.setup.validation
        per_case = self.meter.seconds(style, Size.of(validation)) / len(validation)
        return int(min(max(TRIAL_SHARE * clock.left / max(per_case, 1e-6), FEWEST_TO_JUDGE), LARGEST_TRIAL))

    def _needs_no_examples(self) -> bool:
        """Whether a prompt without examples still says what is asked."""
        return bool(self.prompter.description or self.guideline or self.prompter.form.speaks_for_itself)

    def _plan(self, style: Style, chunk_cases: int, steps: int = 0) -> PromptPlan:
        return PromptPlan(
            llm=self.llm.name,
            style=style,
            chunk_cases=chunk_cases,
            steps=steps,
            expected_seconds={"predicting": round(self._seconds(style), 1)},
            reasons=[f"{1 / self.meter.seconds_per_token:,.0f} tokens a second allow {style}"],
        )

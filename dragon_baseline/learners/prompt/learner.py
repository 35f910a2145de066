"""The prompt learner chooses a way to prompt in five steps.

1. It ranks the styles by cost, and tries the richest that fits in half its time on a few validation cases.
2. Knowing its true speed now, it tries the richest that fits, also without examples and without the guideline.
3. Of the styles that can finish in time, the one with the lowest loss reads the rest of the validation split.
4. It gives up as soon as it cannot finish in time, or clearly trails an earlier candidate.
5. If enough steps fit, it fine-tunes with LoRA for a second candidate. Weak, slow prompting leaves its time to that.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from pydantic import BaseModel, Field

from dragon_baseline.errors import InputError
from dragon_baseline.learners.base import Attempt, Learner, Skipped, TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.prompt.model import PromptModel, Style
from dragon_baseline.learners.prompt.timing import PromptTimer
from dragon_baseline.learners.prompt.trials import StyleTrial, TrialRecord, choose_trial
from dragon_baseline.learners.prompt.tuning import affordable_steps, tune
from dragon_baseline.log import log_progress, logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.sampling import Size

PROMPTED, TUNED = "prompt", "prompt-tuned"
# The number of examples and the words of each. Many short examples teach more than a few long ones at the same cost.
EXAMPLES = [(16, 250), (12, 150), (8, 150), (8, 60), (6, 50), (6, 30), (5, 30), (4, 25), (3, 25), (2, 25)]
REPORT_WORDS = [1000, 500, 250, 120, 60]  # to read of each report, when there is no time to read it whole
MARGIN = 1.12  # on every estimate of time
TRIAL_SHARE, SMALLEST_TRIAL, LARGEST_TRIAL = 0.03, 8, 48  # of the time, and in validation cases
WEAK_LOSS = 0.7  # as a share of the loss of not reading; above it, prompting has not grasped the task
SHORTER_SCHEDULE = 0.6  # Fine-tuning with less than this share of its steps is clearly worse.


class PromptPlan(BaseModel):
    llm: str
    revision: str | None = None  # the commit that was used; to ask for it again, name it in the setting `llm`
    style: Style
    chunk_cases: int = Field(ge=1)  # asked about at a time
    steps: int = Field(default=0, ge=0)  # in the schedule of fine-tuning
    steps_made: int | None = Field(default=None, ge=0)
    expected_seconds: dict[str, float] = {}
    trials: list[TrialRecord] = []  # the styles that were compared on validation
    reasons: list[str] = []
    device: str | None = None  # This and the precision record where a local model ran. They are not followed.
    precision: str | None = None


class PromptLearner(Learner):
    load = staticmethod(PromptModel.load)

    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        super().__init__(setup, recorded)
        self.plans = {name: parse(PromptPlan, plan) for name, plan in (recorded or {}).items()}
        self.model = PromptModel.for_job(setup)
        llm = self.model.llm
        if (tokens := llm.count(self.model.guideline)) > 0.8 * llm.context:
            raise InputError(
                f"The guideline takes {tokens:,} of the {llm.context:,} tokens that {llm.name} can hold. "
                "Shorten it, or raise the setting llm_context."
            )

    @cached_property
    def timer(self) -> PromptTimer:
        """It loads and times the model, so it waits until no other learner uses the memory and the cores."""
        return PromptTimer(self.setup, self.model)

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        style = None if self.plans else self._richest(clock.left)
        plans = {PROMPTED: self._plan(style, clock)} if style else self.plans
        return {name: plan.model_dump(mode="json") for name, plan in plans.items()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        if self.recorded is not None:
            for name in (name for name in (PROMPTED, TUNED) if name in self.plans):
                yield Attempt(name, partial(self._follow, name, self.plans[name], clock))
            return
        yield Attempt(PROMPTED, partial(self._prompt, clock))
        if plan := self._plan_tuning(clock):
            yield Attempt(TUNED, partial(self._follow, TUNED, plan, clock))

    def _prompt(self, clock: Clock) -> Trained:
        first = self._richest(clock.left / 2, whole=True) or self._richest(clock.left)
        if first is None and self.earlier:
            raise TooSlow
        # With no other candidate, answers for a part of the test split are better than none.
        plan = self._plan(first or self._styles()[-1], clock)
        best = self._try(plan.style, plan.chunk_cases)
        self.timer.seconds_per_token = self._pace(best)
        trials, records, untried = [best], [self._record(best)], []
        richest = self._richest(clock.left) or self._styles()[-1]
        for style in (style for style in self._variants(richest) if style != plan.style):
            left = clock.left
            finishing = records[choose_trial(records, left)[0]].seconds_to_finish
            if finishing > left or MARGIN * (self.timer.seconds(style, Size.of(best.read)) + finishing) < left:
                trials.append(self._try(style, plan.chunk_cases))
                records.append(self._record(trials[-1]))
            else:
                untried.append(f"there was no time to try {style}")
        index, reason = choose_trial(records, clock.left)
        best = trials[index]
        logger.info(f"{PROMPTED}: {reason}")
        takes_long = self._seconds_to_finish(best) > (1 - SHORTER_SCHEDULE) * clock.left
        if takes_long and best.loss() > WEAK_LOSS and self._plan_tuning(clock):
            raise Skipped(f"it was weak on {len(best.read)} validation cases, so its time goes to fine-tuning")
        reasons = [*self._plan(richest, clock).reasons, *untried, reason]
        chosen = {"chunk_cases": plan.chunk_cases, "trials": records, "reasons": reasons}
        return self._finish(PROMPTED, best, self._plan(best.model.style, clock).model_copy(update=chosen), clock)

    def _record(self, trial: StyleTrial) -> TrialRecord:
        seconds = self._seconds_to_finish(trial)
        return TrialRecord(style=trial.model.style, loss=trial.loss(), cases=len(trial.read), seconds_to_finish=seconds)

    def _styles(self) -> list[Style]:
        """From the richest to the cheapest. The setting `examples` fixes their number."""
        fixed, guideline = self.setup.settings.examples, bool(self.model.guideline)
        rows: list[tuple[int, int, int | None]] = [(*examples, None) for examples in EXAMPLES]
        rows += [(*EXAMPLES[-1], words) for words in REPORT_WORDS] + [(0, 25, REPORT_WORDS[-1])]
        return [
            Style(examples=count if fixed is None else fixed, example_words=each, report_words=cap, guideline=guideline)
            for count, each, cap in rows
        ]

    def _richest(self, seconds: float, *, whole: bool = False) -> Style | None:
        styles = [style for style in self._styles() if not (whole and style.report_words)]
        return next((style for style in styles if self._seconds(style) < seconds), None)

    def _variants(self, style: Style) -> Iterator[Style]:
        yield style
        says_what_is_asked = self.model.description or self.model.guideline or self.model.form.speaks_for_itself
        if style.examples and self.setup.settings.examples is None and says_what_is_asked:
            yield style.model_copy(update={"examples": 0})
        if style.guideline:
            yield style.model_copy(update={"guideline": False})

    def _try(self, style: Style, chunk_cases: int, name: str = PROMPTED) -> StyleTrial:
        trial = StyleTrial(self.setup, replace(self.model, style=style), chunk_cases)
        trial.read_on()
        logger.info(f"{name}: {style}: loss {trial.loss():.3f} on {len(trial.read)} cases")
        return trial

    def _plan_tuning(self, clock: Clock) -> PromptPlan | None:
        """Training costs more than twice what reading does, so its prompts hold no examples and no guideline."""
        settings = self.setup.settings
        if not settings.llm_tuning or settings.llm_url or "timer" not in vars(self):  # No timer: it did not load.
            return None
        one_window = self.model.llm.context // 4  # words, as one takes three tokens at most
        plans = []
        for words in [one_window, *(words for words in REPORT_WORDS if words < one_window)]:
            style = Style(examples=0, report_words=words)
            epoch, spare = self.timer.seconds(style, Size.of(self.setup.train)), clock.left - self._seconds(style)
            if steps := affordable_steps(len(self.setup.train), spare / epoch, is_alone=not self.earlier):
                plans.append(self._plan(style, clock, steps))
        # Reading less of each report is only worth it for a clearly longer schedule.
        return next((plan for plan in plans if plan.steps >= SHORTER_SCHEDULE * plans[-1].steps), None)

    def _follow(self, name: str, plan: PromptPlan, clock: Clock) -> Trained:
        model = replace(self.model, style=plan.style)
        if plan.steps:
            logger.info(f"{name}: {plan.steps} steps of LoRA")
            training = clock.minus(plan.expected_seconds.get("predicting", 0))
            plan.steps_made = tune(self.setup, model, plan.steps, stop_after=plan.steps_made, clock=training)
        return self._finish(name, self._try(plan.style, plan.chunk_cases, name), plan, clock)

    def _finish(self, name: str, trial: StyleTrial, plan: PromptPlan, clock: Clock) -> Trained:
        """Read the rest of the validation split. A recorded plan is never given up."""
        cases, size, compared = self.setup.validation, self.setup.test_size, SMALLEST_TRIAL / 2
        while True:
            if self.earlier and self.recorded is None:
                if self._seconds_to_finish(trial) > clock.left:
                    raise Skipped("it could not have finished the test split in time")
                if len(trial.read) >= (2 * compared if trial.unread else SMALLEST_TRIAL):
                    trial.give_up_if_behind(min(self.earlier, key=self.validator.loss))
                    compared = len(trial.read)
            if not trial.unread:
                break
            trial.read_on()
            log_progress(f"{name}, validating", len(trial.read) / len(cases))
        chunk_cases = plan.chunk_cases
        if self.recorded is None and (share := clock.left / (MARGIN * self._seconds_to_finish(trial) + 1e-6)) < 1:
            # Only a part of the test split will be answered. A first chunk that overran would lose that too.
            chunk_cases = min(chunk_cases, max(int(share * size.cases / 2), 1))
        chunk_characters = chunk_cases * size.characters // max(size.cases, 1)
        model, record = trial.model, plan.model_dump() | self.model.llm.placement()
        record["revision"] = self.model.llm.revision  # A recorded plan may name another.
        return Trained(model, trial.probabilities(cases), record, chunk_characters, model.tally.remarks)

    def _pace(self, trial: StyleTrial) -> float:
        return trial.seconds / max(self.timer.tokens(trial.model.style, Size.of(trial.read)), 1)

    def _seconds_to_finish(self, trial: StyleTrial) -> float:
        """For the rest of the validation split and the test split, at the trial's own pace."""
        sizes = Size.of(trial.unread), self.setup.test_size
        return self._pace(trial) * sum(self.timer.tokens(trial.model.style, size) for size in sizes)

    def _seconds(self, style: Style) -> float:
        return MARGIN * self.timer.seconds(style, Size.of(self.setup.validation), self.setup.test_size)

    def _plan(self, style: Style, clock: Clock, steps: int = 0) -> PromptPlan:
        per_case = self.timer.seconds(style, Size.of(self.setup.validation)) / len(self.setup.validation)
        return PromptPlan(
            llm=self.model.llm.name,
            revision=self.model.llm.revision,
            style=style,
            chunk_cases=int(min(max(TRIAL_SHARE * clock.left / max(per_case, 1e-6), SMALLEST_TRIAL), LARGEST_TRIAL)),
            steps=steps,
            expected_seconds={"predicting": round(self._seconds(style), 1)},
            reasons=[f"{1 / self.timer.seconds_per_token:,.0f} tokens a second allow {style}"],
        )

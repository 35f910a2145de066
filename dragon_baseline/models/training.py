"""Test the learners on as many folds as time allows, then train the model that is saved on all reports.

The sparse learner goes first. The others take minutes, so each of their trainings is a job of `pipeline/`. By the time
that is left they are trained six times (five folds, then everything), twice (one fold, then everything) or once. The
first fold chooses their recipes, and the later trainings follow those.
"""

import logging
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from dragon_baseline.errors import InputError, LearnerLost
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import Plan
from dragon_baseline.learners.sparse.learner import NAME as SPARSE
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.models.confidence import decide
from dragon_baseline.models.ensemble import keep_blend, predict_in_chunks
from dragon_baseline.models.folds import FoldPredictions, Folds
from dragon_baseline.models.making import Ingredient, Making
from dragon_baseline.models.recipes import carried_out, count_seen, same_recipes
from dragon_baseline.models.shortcut import confidence_of, find_shortcut
from dragon_baseline.models.sparse_folds import FINAL_COST, SparseFolds, SparseSteps, all_training_cases
from dragon_baseline.models.workspace import check_space
from dragon_baseline.pipeline.outcome import Outcome
from dragon_baseline.pipeline.run import plan_job, solve
from dragon_baseline.pipeline.selection import SMALLEST_SHARE, Blend
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Job
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.folds import fit_in_turn
from dragon_baseline.task.target import Probabilities

SPARSE_SHARE = 0.35  # of the time at most, when other learners take part
REFIT_COST = 1.45  # of the training on all reports, against a fold's, which has 70% of them
# In seconds. A job spends some ten of them on starting and loading.
SHORTEST_JOB, SHORTEST_OF_SEVERAL = 5, 30
ENOUGH_EPOCHS = 3
SMALL_TEST_PART = 100  # reports
STAND_INS = 50  # training reports that the final training takes for validation
EXPLAINER_WEIGHT = 1e-3  # a sparse model that adds nothing stays in the blend, as it finds the evidence quickly

Weights = dict[str, float]  # by candidate


class PartPlan(BaseModel):
    """Each decision that depended on the clock, so that `fit --plan` can repeat the training."""

    columns: list[str]
    sparse: SparseSteps | None = None
    jobs: list[Plan] = []  # one for each fold that the other learners were tested on
    final_job: Plan | None = None


class FoldRun(NamedTuple):
    outcome: Outcome
    probabilities: dict[str, Probabilities]  # of each candidate, for the fold's test reports

    @property
    def others(self) -> list[str]:
        return [name for name in self.probabilities if name != SPARSE]


@dataclass
class PartTrainer:
    """Trains one part of a model, and saves it in `folder`."""

    folds: Folds
    settings: Settings
    clock: Clock
    folder: Path
    recorded: PartPlan | None = None
    sparse: SparseFolds | None = None
    outcomes: list[Outcome] = field(default_factory=list)  # of the jobs for the folds
    final: Outcome | None = None
    shortcut: float | None = None

    def run(self) -> tuple[list[FoldPredictions], Making]:
        """Gives the predictions for the tested folds, by the blend that is saved."""
        recorded, slow = self.recorded, [name for name in self.settings.taking_part if name != SPARSE]
        if recorded.sparse if recorded else SPARSE in self.settings.taking_part:
            clock = Clock.starting_now(SPARSE_SHARE * self.clock.left) if slow else self.clock
            self.sparse = SparseFolds(self.folds, self.settings, clock, recorded.sparse if recorded else None)
        self.folder.mkdir()
        runs = self._run_folds() if (recorded.jobs if recorded else slow) else []
        weights = self._weigh(runs) if runs else []
        self.shortcut = self._find_shortcut(runs, weights)
        predictions = [self._blend(at, run, weights[at]) for at, run in enumerate(runs)]
        if weights and self._others_help(runs, weights[-1]):
            return predictions, self._save(runs[0].outcome, weights[-1], len(runs))
        if not self.sparse:
            raise InputError("No model was finished, so none is saved. See the warnings, or raise --time-limit.")
        if runs:
            more = " A longer --time-limit tests it better." * (len(runs) < len(self.folds.each))
            logger.warning(f"{self.folds.name}: {' and '.join(slow)} showed no clear gain, and is left out.{more}")
        # Where several folds made this choice, each keeps the answers of what the other folds would have chosen.
        predictions = predictions if len(runs) > 1 and weights[-1].keys() <= {SPARSE} else []
        predictions += [fold.predictions for fold in self.sparse.tested[len(predictions) :]]
        return predictions, self._save(None, {SPARSE: 1.0}, len(predictions))

    @property
    def plan(self) -> PartPlan:
        return PartPlan(
            columns=self.folds.labels.columns,
            sparse=self.sparse.steps if self.sparse else None,
            jobs=list(map(carried_out, self.outcomes)),
            final_job=carried_out(self.final) if self.final else None,
        )

    def _seconds_left(self, folds: int = 0) -> float:
        """For jobs, once the sparse learner has its time for as many more folds and for the final training."""
        return self.clock.left - (self.sparse.seconds * (1.3 * folds + FINAL_COST) if self.sparse else 0)

    def _run_folds(self) -> list[FoldRun]:
        seconds, runs = math.inf if self.recorded else self._seconds_for_a_fold(), list[FoldRun]()
        if seconds < SHORTEST_JOB:
            problem = f"No time was left for {self.folds.name} beyond the sparse learner. Raise --time-limit."
            if self.settings.strict:
                raise LearnerLost(problem)
            logger.warning(problem)
            return []
        took = 0.0

        def fit(at: int) -> FoldRun | None:
            nonlocal took
            started, run = time.monotonic(), self._run_fold(at, runs[0] if runs else None, seconds)
            took = time.monotonic() - started
            return run

        def may_go_on() -> bool:
            nonlocal seconds
            seconds = min(seconds, self._seconds_left(1) / (1 + REFIT_COST))
            has_time = seconds >= max(0.85 * took, SHORTEST_OF_SEVERAL) and not self._is_prompting
            return bool(self.recorded or (has_time and runs[0].others))

        return fit_in_turn(len(self.recorded.jobs if self.recorded else self.folds.each), fit, may_go_on, runs)

    def _run_fold(self, at: int, first: FoldRun | None, seconds: float) -> FoldRun | None:
        """None if it lacks a candidate that the first fold had."""
        fold, others = self.folds.each[at], first.others if first else []
        job = self.folds.job(fold.train, fold.validation, fold.test_cases)
        plan = self.recorded.jobs[at] if self.recorded else same_recipes(first.outcome, others, job) if first else None
        # The first fold's models are saved, in case there will be no training on all reports.
        outcome = self._solve(job, f"fold {at + 1}", seconds, plan, None if first else self.folder)
        finished = {
            c.name: c.test_probabilities
            for c in outcome.candidates
            if c.status == "finished" and (first or (self.folder / c.name).is_dir())
        }
        if not finished or not finished.keys() >= set(others):
            return None
        probabilities = {name: finished[name] for name in (others if first else finished)}
        if self.sparse:  # with the pooled choices, as the saved model will have them
            trained = self.sparse.train(outcome.setup, all_training_cases(fold), at)
            probabilities[SPARSE] = predict_in_chunks(outcome.setup.target, trained.model, fold.test_cases)
        self.outcomes.append(outcome)
        return FoldRun(outcome, probabilities)

    @property
    def _is_prompting(self) -> bool:
        """A prompt is chosen on validation reports, and cannot be made without them. So it is made only once."""
        return "prompt" in self.settings.taking_part

    def _seconds_for_a_fold(self) -> float:
        def share(folds: int) -> float:
            return self._seconds_left(folds) / (folds + REFIT_COST)

        count, first = len(self.folds.each), self.folds.each[0]
        if self._is_prompting or share(1) < SHORTEST_OF_SEVERAL:
            return self._seconds_left(1)
        if share(count) < SHORTEST_OF_SEVERAL:
            return share(1)
        job, settings = self.folds.job(first.train, first.validation, first.test_cases), self._settings(share(count))
        with _messages_of(f"{self.folds.name}, planning"):
            # The plan is for the time that a fold would have, so the time to load the encoder counts against it.
            plans = plan_job(job, settings, started=time.monotonic()).learners.get("encoder", {})
        recipes = [plan["recipe"] for plan in plans.values()][:1]  # the probe's, unless there is none
        is_enough = "probe" in plans or all(
            own["expected_epochs"] >= min(ENOUGH_EPOCHS, own["max_epochs"]) for own in recipes
        )
        return share(count if recipes and is_enough and not any(own["focus_words"] for own in recipes) else 1)

    def _settings(self, seconds: float, **changes: object) -> Settings:
        """Each further encoder would slow every later `predict` down, so there is one for each that the user names."""
        scoring, usual = self.folds.scoring, {"max_encoders": max(len(self.settings.model), 1), "checkpoint": "best"}
        unset = {name: changes.pop(name, value) for name, value in usual.items()}
        unset = {name: value for name, value in unset.items() if name not in self.settings.model_fields_set}
        fixed = {"time_limit": seconds, "metric": scoring.metric, "epsilon": scoring.epsilon, "seed": self.folds.seed}
        return self.settings.model_copy(update=unset | fixed | changes)

    def _solve(
        self,
        job: Job,
        step: str,
        seconds: float,
        plan: Plan | None,
        folder: Path | None,
        **changes: object,
    ) -> Outcome:
        settings = self.settings if self.recorded else self._settings(seconds, **changes)
        logger.info(f"{self.folds.name}, {step}: training on {len(job.train):,} reports")
        with _messages_of(f"{self.folds.name}, {'testing' if step.startswith('fold') else step}"):
            try:
                outcome = solve(job, settings, started=time.monotonic(), recorded=plan, models_folder=folder)
            except LearnerLost:
                check_space(self.folder)
                raise
        if folder and any(c.status == "finished" and not (folder / c.name).is_dir() for c in outcome.candidates):
            check_space(folder)
        return outcome

    def _weigh(self, runs: Sequence[FoldRun]) -> list[Weights]:
        """The weights for each fold, which its own test reports had no say in, and last those of the saved model."""
        names = list(runs[0].probabilities)
        if len(runs) == 1:
            chosen = runs[0].outcome.blend.weights
            return [
                {name: chosen.get(name, EXPLAINER_WEIGHT) for name in names if name in chosen or name == SPARSE}
            ] * 2
        best = np.array(
            [
                Validator(run.outcome.setup.target, fold.test_cases).weigh([run.probabilities[name] for name in names])
                for run, fold in zip(runs, self.folds.each, strict=False)
            ]
        )
        rows = [*(np.delete(best, fold, axis=0).mean(axis=0) for fold in range(len(runs))), best.mean(axis=0)]
        return [
            {
                name: own
                for name, own in zip(names, row.tolist(), strict=True)
                if name == SPARSE or own >= SMALLEST_SHARE * row.max()
            }
            for row in rows
        ]

    def _others_help(self, runs: Sequence[FoldRun], weights: Weights) -> bool:
        """A blend that was tested on a few reports only must be clearly better, to replace a well tested model."""
        if not self.sparse or not weights.keys() - {SPARSE}:
            return not self.sparse and bool(weights)
        tested = sum(len(fold.test) for fold in self.folds.each[: len(runs)])
        outcome = runs[0].outcome
        validation = {c.name: c.validation_probabilities for c in outcome.candidates if c.status == "finished"}
        if tested >= SMALL_TEST_PART or len(runs) >= self.sparse.steps.folds or SPARSE not in validation:
            return True
        target, cases = outcome.setup.target, outcome.setup.validation
        blended = outcome.blend.predict(target, validation, cases)
        return outcome.validator.trails(target.decide(validation[SPARSE], cases), blended) is not None

    def _find_shortcut(self, runs: Sequence[FoldRun], weights: Sequence[Weights]) -> float | None:
        if not (runs and self.sparse and isinstance(runs[0].outcome.setup.target, Classes)):
            return None
        blended = [self._merge(at, run, weights[at]) for at, run in enumerate(runs)]
        return find_shortcut([run.probabilities[SPARSE] for run in runs], blended)

    def _merge(self, at: int, run: FoldRun, weights: Weights) -> Probabilities:
        return Blend(weights, 1.0).merge(run.outcome.setup.target, run.probabilities, self.folds.each[at].test_cases)

    def _blend(self, at: int, run: FoldRun, weights: Weights) -> FoldPredictions:
        """As `predict` will answer."""
        probabilities = self._merge(at, run, weights)
        if self.shortcut:
            sparse = run.probabilities[SPARSE]
            probabilities = np.where((confidence_of(sparse) >= self.shortcut)[:, None, None], sparse, probabilities)
        return decide(run.outcome.setup.target, probabilities, self.folds.each[at].test_cases)

    def _save(self, first: Outcome | None, weights: Weights, tested_folds: int) -> Making:
        outcome = first and (self._refit(first, weights) or first)
        candidates = [c for c in (outcome.candidates if outcome else []) if c.name in weights]
        learners = {c.name: c.learner for c in candidates}
        sizes = {c.name: count_seen(c, len(outcome.setup.train)) for c in candidates} if outcome else {}
        if self.sparse:
            setup, sizes[SPARSE] = self._save_sparse(self.sparse, outcome.setup if outcome else None)
            learners = {SPARSE: SPARSE} | learners
        else:
            assert outcome
            setup = outcome.setup
        shortcut = self.shortcut if candidates and len(learners) > 1 else None
        keep_blend(self.folder, setup, Blend(weights, 1.0), learners, shortcut)
        pretrained = {c.name: c.plan.get("llm") or c.plan.get("recipe", {}).get("model", "") for c in candidates}
        ingredients = [
            Ingredient(name=name, weight=weights[name], reports=sizes[name], pretrained=pretrained.get(name, ""))
            for name in learners
        ]
        return Making(reports=len(self.folds.cases), folds=tested_folds, ingredients=ingredients, shortcut=shortcut)

    def _save_sparse(self, sparse: SparseFolds, shared: TrainingSetup | None) -> tuple[TrainingSetup, int]:
        """In a blend it takes the classes and the layout of the others. Gives its setup, and its number of reports."""
        if shared or sparse.steps.refit:
            setup, cases = shared or self.folds.setup(self.folds.cases, self.settings), self.folds.cases
            model = sparse.train(setup, cases).model
        else:
            setup, model, _ = sparse.tested[0]
            cases = setup.train
        shutil.rmtree(self.folder / SPARSE, ignore_errors=True)
        (self.folder / SPARSE).mkdir()
        model.save(self.folder / SPARSE)
        return setup, min(len(cases), sparse.steps.most_cases)

    def _refit(self, first: Outcome, weights: Weights) -> Outcome | None:
        """Train the encoders on all reports, in place of the first fold's. Each keeps its last checkpoint."""
        plan, seconds = self.recorded.final_job if self.recorded else None, self._seconds_left()
        others = frozenset(weights) - {SPARSE}
        took = sum(c.seconds for c in first.candidates if c.name in others)
        if not (plan if self.recorded else seconds >= max(took, SHORTEST_OF_SEVERAL) and not self._is_prompting):
            return None
        folder, cases = self.folder.with_name(f"{self.folder.name}.final"), self.folds.cases
        folder.mkdir()
        # Some training reports stand in for validation, so that a collapse is still noticed.
        job = self.folds.job(cases, cases[:: math.ceil(len(cases) / STAND_INS)], cases[:1])
        seconds = min(seconds, REFIT_COST * first.setup.settings.time_limit)
        plan = plan or same_recipes(first, others, job)
        outcome = self._solve(job, "final training", seconds, plan, folder, checkpoint="last")
        if not all((folder / name).is_dir() for name in others):
            logger.warning(
                f"The training of {self.folds.name} on all reports failed, so the first fold's model is kept."
            )
            shutil.rmtree(folder)
            return None
        shutil.rmtree(self.folder)
        folder.rename(self.folder)
        self.final = outcome
        return outcome


@contextmanager
def _messages_of(step: str) -> Iterator[None]:
    """A job's messages do not say which label or step they are about. Its running commentary is only for debugging."""

    def reword(record: logging.LogRecord) -> bool:
        if progress := getattr(record, "progress", None):
            record.progress = (f"{step}: {progress[0]}", progress[1])
        elif record.levelno >= logging.WARNING:
            record.msg, record.args = f"{step}: {record.getMessage()}", ()
        return record.levelno != logging.INFO or record.getMessage().startswith("Download")

    logger.addFilter(reword)
    try:
        yield
    finally:
        logger.removeFilter(reword)

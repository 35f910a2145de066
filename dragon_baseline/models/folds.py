"""One set of labels, cut into folds, with all that its trainings share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.records import Record
from dragon_baseline.labelled.splits import cross_folds, find_groups
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.models.confidence import Prediction
from dragon_baseline.models.sheet import LabelSet
from dragon_baseline.models.tested import Tested
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, Job, Task, labels_of
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.labels import Scoring
from dragon_baseline.task.sampling import Size
from dragon_baseline.task.table import choose_scoring
from dragon_baseline.text.layout import Layout

TASK_NAME = "table"
FoldPredictions = list[list[Prediction]]  # for each test report of a fold


class Fold(NamedTuple):
    train: list[Case]
    validation: list[Case]  # a learner whose choices are made already trains on these too
    test: list[Record]

    @property
    def test_cases(self) -> list[Case]:
        return [record.case for record in self.test]


@dataclass(frozen=True)
class Folds:
    label_set: LabelSet
    scoring: Scoring
    seed: int
    cases: list[Case]  # all that can be trained on
    groups: dict[str, int]  # by uid
    each: list[Fold]

    @classmethod
    def cut(cls, label_set: LabelSet, settings: Settings, seed: int) -> Self:
        labelled, labels = label_set.labelled, label_set.labelled.labels
        groups = dict(
            zip(
                (one.case.uid for one in labelled.records),
                find_groups(labelled.records, labelled.texts).tolist(),
                strict=True,
            )
        )

        def cases(*parts: Sequence[Record]) -> list[Case]:
            own = (record.case for part in parts for record in part if label_set.can_teach(record))
            return [replace(case, patient=groups[case.uid]) for case in own]

        parts, each = cross_folds(labelled, seed), []
        for at, test in enumerate(parts):
            others = cases(*parts[at + 1 :], *parts[:at])
            # An eighth of the other patients is for validation, which makes a tenth of all.
            chosen = set(list(dict.fromkeys(groups[case.uid] for case in others))[1::8])
            train = [case for case in others if groups[case.uid] not in chosen]
            each.append(Fold(train, [case for case in others if groups[case.uid] in chosen] or train, test))
        metric = settings.metric if settings.metric in labels.label_type.metrics else labels.metric
        everything = cases(labelled.records)
        scoring = choose_scoring(
            TASK_NAME, labels.label_type, labels_of(everything), metric=metric, epsilon=settings.epsilon
        )
        return cls(label_set, scoring, seed, everything, groups, each)

    @property
    def labels(self) -> Labels:
        return self.label_set.labelled.labels

    @property
    def name(self) -> str:
        columns = self.labels.columns
        return ", ".join(columns[:3]) + (f" and {len(columns) - 3} more" if len(columns) > 3 else "")

    def job(self, train: list[Case], validation: list[Case], test: Sequence[Case]) -> Job:
        task = Task(TASK_NAME, self.seed, "text", self.labels.label_type, self.labels.slot_names, self.labels.wordings)
        return Job(task, train, validation, [replace(case, label=None) for case in test])

    def setup(self, train: list[Case], settings: Settings) -> TrainingSetup:
        """For a training that makes no choices. A learner still wants a validation case, so it gets one of its own."""
        label_type = self.labels.label_type
        return TrainingSetup(
            task_name=TASK_NAME,
            target=kind_of(label_type).from_cases(label_type, self.scoring, train),
            layout=Layout.from_cases(label_type, train),
            train=train,
            validation=train[:1],
            test_size=Size.of(train[:1]),
            settings=settings,
            seed=self.seed,
            wordings=self.labels.wordings,
        )

    def tested(self, predictions: Sequence[FoldPredictions]) -> Tested:
        """From the predictions for the first few folds, or all."""
        records = [record for fold in self.each[: len(predictions)] for record in fold.test]
        groups = np.array([self.groups[record.case.uid] for record in records])
        flat = [own for fold in predictions for own in fold]
        return Tested(self.labels, self.scoring, records, flat, self.label_set.known(records), groups)

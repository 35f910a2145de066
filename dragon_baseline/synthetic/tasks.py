"""The lists of synthetic tasks: nine general ones, and imitations of DRAGON's 28."""

from collections.abc import Callable, Sequence

from dragon_baseline.synthetic import general
from dragon_baseline.synthetic.like_dragon import entities, pathology, prostate, radiology, response
from dragon_baseline.synthetic.writer import Language, Sample, SyntheticTask, Writer
from dragon_baseline.task.labels import Label, LabelType, Metric, Scoring
from dragon_baseline.task.suite import JobName, select_jobs
from dragon_baseline.task.table import task_table


def _predicting(make: Callable[[Writer], tuple[str, dict[str, Label]]], fact: str) -> Callable[[Writer], Sample]:
    """The task of predicting one of several facts that a kind of report holds."""

    def make_sample(writer: Writer) -> Sample:
        text, facts = make(writer)
        return text, facts[fact]

    return make_sample


GENERAL = [
    (general.effusion, LabelType.BINARY, Scoring(Metric.AUC)),
    (general.worst_finding, LabelType.CLASS, Scoring(Metric.KAPPA)),
    (general.entailment, LabelType.CLASS, Scoring(Metric.LINEAR_KAPPA)),
    (general.findings, LabelType.MULTI_BINARY, Scoring(Metric.MEAN_AUC)),
    (general.knees, LabelType.MULTI_CLASS, Scoring(Metric.KAPPA)),
    (general.largest_lesion, LabelType.NUMBER, Scoring(Metric.RSMAPE, 4.0)),
    (general.lesion_sizes, LabelType.MULTI_NUMBER, Scoring(Metric.RSMAPE, 4.0)),
    (general.findings_ner, LabelType.TAGS, Scoring(Metric.MACRO_F1)),
    (general.numbered_ner, LabelType.MULTI_TAGS, Scoring(Metric.WEIGHTED_F1)),
]
# By the number of the real task, whose name and metric they take.
IMITATIONS = {
    1: (LabelType.BINARY, radiology.adhesions),
    2: (LabelType.BINARY, radiology.nodule_presence),
    3: (LabelType.BINARY, radiology.kidney_abnormality),
    4: (LabelType.BINARY, pathology.skin_exclusion),
    5: (LabelType.BINARY, response.baseline_scan),
    6: (LabelType.BINARY, _predicting(pathology.thorax_tissue, "is_from_lung")),
    7: (LabelType.BINARY, radiology.nodule_size_presence),
    8: (LabelType.BINARY, radiology.pancreas_size_presence),
    9: (LabelType.CLASS, radiology.pancreas_diagnosis),
    10: (LabelType.CLASS, _predicting(prostate.scan, "suspect_lesions")),
    11: (LabelType.CLASS, prostate.significant_cancers),
    12: (LabelType.CLASS, _predicting(pathology.thorax_tissue, "method")),
    13: (LabelType.CLASS, _predicting(pathology.thorax_tissue, "origin")),
    14: (LabelType.CLASS, general.entailment),
    15: (LabelType.MULTI_BINARY, pathology.colon_block),
    16: (LabelType.MULTI_BINARY, response.target_size_presence),
    17: (LabelType.MULTI_CLASS, radiology.pancreas_attributes),
    18: (LabelType.MULTI_CLASS, radiology.hip_grades),
    19: (LabelType.NUMBER, _predicting(prostate.scan, "volume")),
    20: (LabelType.NUMBER, _predicting(prostate.scan, "psa")),
    21: (LabelType.NUMBER, _predicting(prostate.scan, "density")),
    22: (LabelType.NUMBER, radiology.pancreas_size),
    23: (LabelType.NUMBER, radiology.nodule_size),
    24: (LabelType.MULTI_NUMBER, response.target_sizes),
    25: (LabelType.TAGS, entities.identifying_details),
    26: (LabelType.TAGS, entities.medical_terms),
    27: (LabelType.MULTI_TAGS, entities.biopsy_needles),
    28: (LabelType.MULTI_TAGS, entities.skin_samples),
}


def choose_tasks(language: Language, *, like_dragon: bool = False, names: Sequence[str] = ()) -> list[SyntheticTask]:
    if like_dragon:
        real = {int(name[4:7]): name for name in task_table()}
        tasks = [SyntheticTask(real[number], number, *own, Language.DUTCH) for number, own in IMITATIONS.items()]
    else:
        tasks = [
            SyntheticTask(f"Task{number}_{make.__name__}_{language}", number, label_type, make, language, scoring)
            for number, (make, label_type, scoring) in enumerate(GENERAL, start=901)
        ]
    chosen = select_jobs([JobName(task.name, 0) for task in tasks], tasks=names, folds=())
    return [task for task in tasks if JobName(task.name, 0) in chosen]

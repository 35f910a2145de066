"""Imitations of DRAGON's 28 tasks: their names, labels and shape, with invented Dutch reports."""

from dragon_baseline.synthetic.general import entailment
from dragon_baseline.synthetic.like_dragon import entities, pathology, prostate, radiology
from dragon_baseline.synthetic.writer import Language, SyntheticTask
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.table import task_table

IMITATIONS = {
    1: (LabelType.BINARY, radiology.adhesions),
    2: (LabelType.BINARY, radiology.nodule_presence),
    3: (LabelType.BINARY, radiology.kidney_abnormality),
    4: (LabelType.BINARY, pathology.skin_exclusion),
    5: (LabelType.BINARY, radiology.baseline_scan),
    6: (LabelType.BINARY, pathology.lung_origin),
    7: (LabelType.BINARY, radiology.nodule_size_presence),
    8: (LabelType.BINARY, radiology.pancreas_size_presence),
    9: (LabelType.CLASS, radiology.pancreas_diagnosis),
    10: (LabelType.CLASS, prostate.suspect_lesions),
    11: (LabelType.CLASS, prostate.significant_cancers),
    12: (LabelType.CLASS, pathology.tissue_type),
    13: (LabelType.CLASS, pathology.tissue_origin),
    14: (LabelType.CLASS, entailment),
    15: (LabelType.MULTI_BINARY, pathology.colon_block),
    16: (LabelType.MULTI_BINARY, radiology.target_size_presence),
    17: (LabelType.MULTI_CLASS, radiology.pancreas_attributes),
    18: (LabelType.MULTI_CLASS, radiology.hip_grades),
    19: (LabelType.NUMBER, prostate.volume),
    20: (LabelType.NUMBER, prostate.psa),
    21: (LabelType.NUMBER, prostate.psa_density),
    22: (LabelType.NUMBER, radiology.pancreas_size),
    23: (LabelType.NUMBER, radiology.nodule_size),
    24: (LabelType.MULTI_NUMBER, radiology.target_sizes),
    25: (LabelType.TAGS, entities.identifying_details),
    26: (LabelType.TAGS, entities.medical_terms),
    27: (LabelType.MULTI_TAGS, entities.biopsy_needles),
    28: (LabelType.MULTI_TAGS, entities.skin_specimens),
}


def dragon_tasks() -> list[SyntheticTask]:
    names = {int(name[4:7]): name for name in task_table()}
    return [
        SyntheticTask(names[number], number, *imitation, Language.DUTCH) for number, imitation in IMITATIONS.items()
    ]

"""A folder with the selected models, and what is needed to apply them to new cases."""

import math
import shutil
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from dragon_baseline.errors import InputError
from dragon_baseline.journal import Journal
from dragon_baseline.learners import LEARNERS
from dragon_baseline.outcome import Outcome
from dragon_baseline.planning.clock import Clock
from dragon_baseline.planning.settings import Settings
from dragon_baseline.selection.blend import Blend
from dragon_baseline.storage import write_json
from dragon_baseline.supervisor import supervise
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import read_json
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.text.layout import Layout
from dragon_baseline.worker import PredictOrder

MANIFEST_FILE = "models.json"
FORMAT_VERSION = 1


def keep_selected(folder: Path, outcome: Outcome) -> None:
    """The learners have saved each candidate in `folder`. Remove the others, and describe the blend."""
    for path in folder.iterdir():
        if path.name not in outcome.blend.weights:
            shutil.rmtree(path)
    manifest = {
        "format_version": FORMAT_VERSION,
        "target": asdict(outcome.assignment.target),
        "layout": asdict(outcome.assignment.layout),
        "blend": asdict(outcome.blend),
        "learners": {c.name: c.learner for c in outcome.candidates if c.name in outcome.blend.weights},
    }
    write_json(folder / MANIFEST_FILE, manifest)


def predict_saved(folder: Path, cases: list[Case], settings: Settings, journal: Journal) -> list[Label]:
    manifest = read_json(folder / MANIFEST_FILE)
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{folder}: saved by a newer release, in format {manifest.get('format_version')}")
    target = TypeAdapter(kind_of(LabelType(manifest["target"]["label_type"]))).validate_python(manifest["target"])
    layout, blend = Layout(**manifest["layout"]), Blend(**manifest["blend"])
    orders = [
        PredictOrder(learner, implementation, folders, target, layout, settings, cases)
        for learner, implementation in LEARNERS.items()
        if (folders := [folder / name for name, own in manifest["learners"].items() if own == learner])
    ]
    beliefs = {c.name: c.test_beliefs for c in supervise(orders, Clock(math.inf), journal) if c.status == "finished"}
    if missing := sorted(blend.weights.keys() - beliefs.keys()):
        raise InputError(f"{folder}: the model {missing[0]} is missing or cannot be applied")
    return blend.predict(target, beliefs, cases)

"""A model that `fit` saved, and its answers for new reports."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.texts import Texts
from dragon_baseline.models.confidence import Prediction, decide
from dragon_baseline.models.description import Part, read_description
from dragon_baseline.models.drift import Profile
from dragon_baseline.models.ensemble import Ensemble
from dragon_baseline.models.evidence import CLEAR_EFFECT, EvidenceFinder, Question, find_evidence, with_support
from dragon_baseline.models.findings import Finding, to_findings
from dragon_baseline.models.stated import FirstFormatStated, find_signs
from dragon_baseline.models.tested import calibrate
from dragon_baseline.settings import Settings
from dragon_baseline.text.places import Cells, Place


class PartAnswers(NamedTuple):
    predictions: list[list[Prediction]]  # for each report; calibrated
    evidence: dict[Question, Place]
    unanswered: set[int]  # the reports that a language model gave no reply for


class PartModel:
    def __init__(self, folder: Path, part: Part, texts: Texts, settings: Settings) -> None:
        self.part = part
        self.texts = texts.model_copy(update={"as_words": part.labels.kind is Kind.ENTITIES})
        self.ensemble = Ensemble.load(folder / part.folder, settings)
        self._first_format_stated = FirstFormatStated.load(folder / "sparse-presence") if part.finds_gaps else None

    def answer(self, reports: Sequence[Cells], *, evidence: bool = False) -> PartAnswers:
        ensemble, cases = self.ensemble, [self.texts.case(str(at), cells) for at, cells in enumerate(reports)]
        ensemble.take_unanswered()
        probabilities = ensemble.predict_proba(cases)
        unanswered = set(map(int, filter(None, ensemble.take_unanswered())))
        raw = decide(ensemble.target, probabilities, cases, ensemble.blend.expected_score)
        predictions = [calibrate(self.part.calibrations, own) for own in raw]
        if self._first_format_stated:
            predictions = self._first_format_stated.apply(cases, predictions)
        for cells, picks, own in zip(reports, raw, predictions, strict=True):
            for slot, stated in enumerate(self.part.stated):
                own[slot] = (
                    stated.gate(own[slot], stated.chance(find_signs(cells, picks[slot]))) if stated else own[slot]
                )
        if not evidence or self.part.labels.kind is Kind.ENTITIES:
            return PartAnswers(predictions, {}, unanswered)
        # A number that is not stated has nothing to point at, and nor has an item of a list that does not apply.
        is_list = self.part.labels.kind is Kind.LIST
        wanted = [
            (report, slot)
            for report, own in enumerate(predictions)
            for slot, one in enumerate(own)
            if (one.value if is_list else one.value is not None)
        ]
        if not self.part.folder:  # format 1 keeps the evidence that it had, from the whole blend
            finder = EvidenceFinder(ensemble, self.texts, reports, raw, effect_on_a_no=CLEAR_EFFECT)
            return PartAnswers(predictions, finder.find(wanted), unanswered)
        if ensemble.target.label_type.is_binary:  # calibration can turn a no into a yes
            raw = with_support(ensemble.target, probabilities, predictions)
        return PartAnswers(predictions, find_evidence(ensemble, self.texts, reports, raw, wanted), unanswered)


class SavedModel:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.description, self.folder, self.settings = read_description(folder), folder, settings
        self.profile = None if self.description.is_first_format else Profile.load(folder)

    @cached_property
    def parts(self) -> list[PartModel]:
        """The weights are read when they are first needed."""
        return [PartModel(self.folder, part, self.description.texts, self.settings) for part in self.description.parts]

    def findings(self, reports: Sequence[Cells], *, evidence: bool = True) -> list[list[Finding] | None]:
        """For each report, those of all parts in turn. None for one that a language model gave no reply for."""
        found: list[list[Finding]] = [[] for _ in reports]
        unanswered: set[int] = set()
        for at, model in enumerate(self.parts if reports else []):
            answers, labels = model.answer(reports, evidence=evidence), model.part.labels
            unanswered |= answers.unanswered
            for report, predictions in enumerate(answers.predictions):
                found[report] += [
                    one._replace(evidence=one.evidence or answers.evidence.get((report, slot)), part=at)
                    for slot in range(len(labels.fields))
                    for one in to_findings(labels, reports[report], predictions, slot)
                ]
        return [None if report in unanswered else own for report, own in enumerate(found)]

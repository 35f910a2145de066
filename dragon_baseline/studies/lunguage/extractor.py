"""Both stages for a table of chest X-ray reports."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import time
from pathlib import Path
from typing import Any

from dragon_baseline.answers.progress import Progress, Worker
from dragon_baseline.extraction.extractor import FAILED, verdict
from dragon_baseline.extraction.method import Prompting
from dragon_baseline.extraction.prompter import FieldPrompter
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.sections import join_sections
from dragon_baseline.fields.schema import DROPPED, STATUS
from dragon_baseline.files import fingerprint
from dragon_baseline.log import logger
from dragon_baseline.studies.lunguage.lexicon import Term, own_lexicon, users_lexicon
from dragon_baseline.studies.lunguage.prompted import group_by_model, hint_for, place_rows
from dragon_baseline.studies.lunguage.rows import (
    FINDING_COLUMNS,
    RELATIONS,
    TIMELINE_COLUMNS,
    Row,
    if_short,
    study_sections,
)
from dragon_baseline.studies.lunguage.rules import find_rows
from dragon_baseline.studies.lunguage.timeline import Sighting, group_by_rule
from dragon_baseline.tables.writing import write_rows
from dragon_baseline.text.splitting import split_sentences

FIELD = "entities"  # of the schema
TEXT_COLUMNS = ("report", "section_report", "sent")
COLUMNS = ["subject_id", "study_id", *FINDING_COLUMNS, *RELATIONS, *TIMELINE_COLUMNS, *TEXT_COLUMNS, STATUS, DROPPED]
UNREAD_COLUMNS = ("study_id", "section", "sent_idx", "sent")

Series = Sequence[ClinicalReport]  # reports that are finished together: one, or a patient's


class LunguageExtractor(Worker[Series]):
    """A row for each finding. A report without any gets one row with no entity, which carries its status."""

    def __init__(
        self, vocabulary: Sequence[tuple[str, Term]], prompter: FieldPrompter | None, columns: Sequence[str]
    ) -> None:
        """`columns` hold the text. If there is only one, its name may be that of a section."""
        self._lexicon = users_lexicon(vocabulary) if vocabulary else own_lexicon()
        self._prompter, self._lone_heading = prompter, columns[0] if len(columns) == 1 else ""
        self.chunk_size = 8 if prompter else 500
        self._unread: dict[str, tuple[int, list[tuple[str, int, str]]]] = {}  # by report, with its count of sentences

    def write(
        self,
        result: Path,
        reports: Sequence[ClinicalReport],
        basis: object,
        view: Callable[[Iterator[list[Row]], int], None] | None,
    ) -> tuple[Counter[Any], int]:
        """Gives the reports' statuses, and the number of dropped phrases.

        `basis` is all that the rows depend on besides the reports. `view` gets each series' rows, and their count.
        """
        units = self._units(reports)
        with Progress(result, fingerprint([basis, *(report.key for report in reports)])[0]) as progress:
            progress.work_through(self, units, len(units), "patients" if reports[0].patient else "reports")

            def finished() -> Iterator[list[Row]]:
                for unit, studies in zip(units, progress.records(), strict=True):
                    yield [row for own, rows in zip(unit, studies, strict=True) for row in self._complete(own, rows)]

            write_rows(result, COLUMNS, (list(map(row.get, COLUMNS)) for rows in finished() for row in rows))
            if view:
                view(finished(), len(units))
            firsts = [(rows[0][STATUS], rows[0][DROPPED]) for studies in progress.records() for rows in studies]
        return Counter(status for status, _ in firsts), sum(dropped for _, dropped in firsts)

    def size_of(self, unit: Series) -> int:
        return len(unit)

    def has_failed(self, record: list[list[Row]]) -> bool:
        return any(rows[0][STATUS] == FAILED for rows in record)

    def _units(self, reports: Sequence[ClinicalReport]) -> list[Series]:
        if not reports[0].patient:
            return [[report] for report in reports]
        patients: dict[str, list[ClinicalReport]] = {}
        for report in reports:
            patients.setdefault(report.patient, []).append(report)
        return [sorted(own, key=lambda report: str(report.date)) for own in patients.values()]

    def work(self, units: Sequence[Series]) -> list[list[list[Row]]]:
        reports = [report for unit in units for report in unit]
        found = iter(self._by_model(self._prompter, reports) if self._prompter else map(self._by_rule, reports))
        studies = [[next(found) for _ in unit] for unit in units]
        for unit, own in zip(units, studies, strict=True):
            if unit[0].patient:
                self._add_timeline(unit, own)
        return studies

    def _complete(self, report: ClinicalReport, rows: list[Row]) -> list[Row]:
        """Add the cells that need not be saved with the progress, such as copies of the text."""
        sections = {
            name: list(enumerate(split_sentences(text), start=1)) for name, text in self._sections(report).items()
        }
        numbered = {
            name: " ".join(f"({number}) {sentence}" for number, sentence in own) for name, own in sections.items()
        }
        read = {(row.get("section"), row.get("sent_idx")) for row in rows}
        unread = [
            (name, *own) for name, sentences in sections.items() for own in sentences if (name, own[0]) not in read
        ]
        self._unread[report.id] = sum(map(len, sections.values())), unread
        whole = if_short(join_sections(report.sections))
        shared = {"subject_id": report.patient, "study_id": report.id, "report": whole}
        return [row | shared | {"section_report": if_short(numbered.get(row.get("section", ""), ""))} for row in rows]

    def report_unread(self, path: Path | None) -> None:
        """Once the result is written, count the sentences that gave no row, and list them in a table if asked."""
        rows = [(report, *own) for report, (_, unread) in self._unread.items() for own in unread]
        if path:
            write_rows(path, UNREAD_COLUMNS, rows)
        advice = f" They are in {path}." if path else " --unread FILE lists them." if rows else ""
        logger.info(
            f"Sentences that gave no row: {len(rows):,} of {sum(own[0] for own in self._unread.values()):,}.{advice}"
        )

    def _sections(self, report: ClinicalReport) -> dict[str, str]:
        return study_sections(report.sections, self._lone_heading)

    def _by_rule(self, report: ClinicalReport) -> list[Row]:
        rows = [row for name, text in self._sections(report).items() for row in find_rows(name, text, self._lexicon)]
        return [row | verdict(report, []) for row in rows or [{}]]

    def _by_model(self, prompter: FieldPrompter, reports: Sequence[ClinicalReport]) -> list[list[Row]]:
        """The model reads one section at a time."""
        sections = [self._sections(report) for report in reports]
        texts = [text for own in sections for text in own.values()]
        hints = [hint_for(text, self._lexicon) for text in texts]
        answered = iter(prompter.answer([ClinicalReport("", [("", text)]) for text in texts], hints))
        studies = []
        for report, own in zip(reports, sections, strict=True):
            answers = {name: next(answered)[FIELD] for name in own}
            rows = [row for n, a in answers.items() if a for row in place_rows(n, own[n], a.value, self._lexicon)]
            studies.append([row | verdict(report, answers.values()) for row in rows or [{}]])
        return studies

    def _add_timeline(self, reports: Series, studies: list[list[Row]]) -> None:
        dates = [report.date for report in reports if report.date]
        sightings = []
        for sequence, (date, rows) in enumerate(zip(dates, studies, strict=True), start=1):
            day = (date.date() - dates[0].date()).days
            moment = str(date if date.time() != time() else date.date())
            for row in rows:
                row |= {"sequence": sequence, "StudyDateTime": moment, "time_from_first": f"{day} days"}
            sightings += [Sighting(day, row) for row in rows if "ent" in row]
        places = None
        if self._prompter:
            shows_example = self._prompter.method.prompting is Prompting.FEW_SHOT
            places = group_by_model(self._prompter.model, sightings, shows_example=shows_example)
            if places is None:
                logger.warning("The model could not group some patients' rows, so rules did.")
                for row in (row for rows in studies for row in rows):
                    row[STATUS] = FAILED
        for sighting, (group, episode) in zip(sightings, places or group_by_rule(sightings), strict=True):
            sighting.row.update(entity_group=group, temporal_group=episode)

"""The page that draws each patient's findings through time."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dragon_baseline.pages.page import write_page
from dragon_baseline.studies.lunguage.rows import CHANGES, POSITIVE, TENTATIVE, Row, rows_by

MOST_PATIENTS = 1000  # a browser is slow with more


def write_timelines_page(path: Path, patients: Iterable[Sequence[Row]], count: int) -> None:
    timelines = map(_timeline, islice(patients, MOST_PATIENTS))
    write_page(path, "timelines.html", timelines=timelines, count=count, most=MOST_PATIENTS)


def _timeline(rows: Sequence[Row]) -> dict[str, Any]:
    """`rows` are one patient's, in order of time."""
    studies = [own[0] for own in rows_by("sequence", rows).values()]
    groups = rows_by("entity_group", (row for row in rows if row.get("ent")))
    absent = [name for name, own in groups.items() if all(row["dx_status"] != POSITIVE for row in own)]
    marks = {
        name: list(map(_mark, rows_by("sequence", groups[name]).values())) for name in groups if name not in absent
    }
    return {"patient": rows[0]["subject_id"], "studies": studies, "groups": marks, "never_present": absent}


def _mark(rows: Sequence[Row]) -> dict[str, Any]:
    """How one entity group is drawn in one study."""
    certainties = {row["dx_certainty"] for row in rows if row["dx_status"] == POSITIVE}
    return {
        "study": rows[0]["sequence"] - 1,
        "episode": rows[0]["temporal_group"],
        "state": "absent" if not certainties else "tentative" if certainties == {TENTATIVE} else "present",
        "change": next((row[name] for row in rows for name in CHANGES if row[name]), ""),
        "sentences": list(dict.fromkeys(row["sent"] for row in rows)),
    }

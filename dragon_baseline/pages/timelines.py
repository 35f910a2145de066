"""The page that draws each patient's findings through time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dragon_baseline.lunguage.rows import CHANGES, POSITIVE, TENTATIVE, Row
from dragon_baseline.pages.page import write_page

MOST_PATIENTS = 1000  # a browser is slow with more


@dataclass(frozen=True)
class Stop:
    """An entity group in one study."""

    study: int  # from 0
    episode: int
    state: str  # present, tentative or absent
    change: str
    sentences: list[str]


@dataclass(frozen=True)
class Timeline:
    patient: str
    studies: list[Row]  # a row of each
    groups: dict[str, list[Stop]]  # those that are ever present
    never_present: list[str]


def write_timelines_page(path: Path, patients: Iterable[Sequence[Row]], count: int) -> None:
    timelines: Iterator[Timeline] = map(_timeline, islice(patients, MOST_PATIENTS))
    write_page(path, "timelines.html", timelines=timelines, count=count, most=MOST_PATIENTS)


def _timeline(rows: Sequence[Row]) -> Timeline:
    studies = {row["sequence"]: row for row in sorted(rows, key=lambda row: row["sequence"])}
    found: dict[str, dict[int, list[Row]]] = {}
    for row in sorted(rows, key=lambda row: row["sequence"]):
        if row.get("ent"):
            found.setdefault(row["entity_group"], {}).setdefault(row["sequence"] - 1, []).append(row)
    groups = {name: [_stop(study, own) for study, own in by_study.items()] for name, by_study in found.items()}
    present = {name: stops for name, stops in groups.items() if any(stop.state != "absent" for stop in stops)}
    return Timeline(rows[0]["subject_id"], list(studies.values()), present, [n for n in groups if n not in present])


def _stop(study: int, rows: Sequence[Row]) -> Stop:
    certainties = {row["dx_certainty"] for row in rows if row["dx_status"] == POSITIVE}
    state = "absent" if not certainties else "tentative" if certainties == {TENTATIVE} else "present"
    change = next((row[name] for row in rows for name in CHANGES if row[name]), "")
    return Stop(study, rows[0]["temporal_group"], state, change, list(dict.fromkeys(row["sent"] for row in rows)))

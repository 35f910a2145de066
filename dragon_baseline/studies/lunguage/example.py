"""Series of chest X-ray reports, in which findings come, change and go."""

from dataclasses import dataclass
from datetime import date, timedelta

from dragon_baseline.studies.lunguage.rows import DEVICE, NEGATIVE, SYMPTOM, TENTATIVE, Mention, Row, to_rows
from dragon_baseline.studies.lunguage.timeline import TRENDS
from dragon_baseline.studies.templates import Tables, sentence_case
from dragon_baseline.synthetic.writer import Writer

# An entity, its standard form, its category, its site, and a relation with the word that describes it.
FINDINGS = [
    ("effusion", "pleural effusion", "pf", "{side}", "measurement", "(small|large)"),
    ("opacity", "opacity", "pf", "{side} (lower lobe|upper lobe)", "morphology", "(patchy|hazy)"),
    ("atelectasis", "atelectasis", "pf", "{side} basilar", "severity", "(mild|minimal)"),
    ("nodule", "nodule", "pf", "{side} apical", "measurement", "(6|9|14) mm"),
    ("edema", "edema", "pf", "", "severity", "(mild|moderate)"),
    ("chest tube", "chest tube", DEVICE, "{side}", "", ""),
]
CHANGE_WORDS = {
    "improved": "(decreased|improved)",
    "worsened": "(increased|worsened)",
    "no change": "(unchanged|stable)",
}
MOST_STUDIES = 4


@dataclass
class _Course:
    """One finding of one patient: an entity group."""

    finding: tuple[str, str, str, str, str, str]
    site: str
    is_present: bool = False
    episode: int = 0
    was_absent: bool = False
    trend: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.finding[0], self.site, "" if self.was_absent else self.trend)))


def make_tables(writer: Writer, count: int, language: str) -> Tables:
    tables: Tables = {"reports": [], "truth": []}
    patient = 0
    while left := count - len(tables["reports"]):
        patient += 1
        _add_patient(writer, tables, f"p{patient}", min(left, writer.randint(2, MOST_STUDIES)))
    return tables


def _add_patient(writer: Writer, tables: Tables, patient: str, studies: int) -> None:
    courses = [_Course(own, writer.say(own[3], side=writer.say("(left|right)"))) for own in writer.sample(FINDINGS, 3)]
    first = day = date(2024, 1, 1) + timedelta(writer.randrange(300))
    rows: list[tuple[Row, _Course | None]] = []
    symptom = writer.say("(fever|cough|dyspnea)")
    for sequence in range(1, studies + 1):
        study = {"subject_id": patient, "study_id": f"s{len(tables['reports']) + 1}"}
        time = {"sequence": sequence, "StudyDateTime": str(day), "time_from_first": f"{(day - first).days} days"}
        sentences, mentions = _findings(writer, courses, is_first=sequence == 1)
        history = sentence_case(f"{symptom}.")
        (complaint,) = to_rows("hist", [history], [Mention(0, symptom, symptom, SYMPTOM)])
        rows.append((study | complaint | {"entity_group": symptom, "temporal_group": sequence} | time, None))
        for row, course in zip(to_rows("find", sentences, list(mentions)), mentions.values(), strict=True):
            group = {"entity_group": row["ent"], "temporal_group": course.episode if course else 1}
            rows.append((study | row | group | time, course))
        text = f"HISTORY: {history}\nFINDINGS: {' '.join(sentences)}"
        tables["reports"].append({"id": study["study_id"], "patient": patient, "date": str(day), "text": text})
        day += timedelta(writer.randint(1, 20))
    tables["truth"] += [row | {"entity_group": course.name} if course else row for row, course in rows]


def _findings(
    writer: Writer, courses: list[_Course], *, is_first: bool
) -> tuple[list[str], dict[Mention, _Course | None]]:
    sentences: list[str] = []
    mentions: dict[Mention, _Course | None] = {}
    for course in courses:
        if not course.is_present and writer.chance(0.35):
            continue
        mention = Mention(len(sentences), *course.finding[:3])
        if course.site:
            mention.add("location", course.site)
        sentences.append(
            _follow(writer, course, mention) if course.is_present else _begin(writer, course, mention, is_first)
        )
        course.trend = next((mention.attributes[name][0] for name in TRENDS if name in mention.attributes), "")
        course.was_absent |= not course.is_present
        mentions[mention] = course
    denied = Mention(len(sentences), "pneumothorax", "pneumothorax", "pf", NEGATIVE)
    sentences.append(writer.say("(no|there is no) pneumothorax"))
    return [sentence_case(" ".join(sentence.split())) + "." for sentence in sentences], mentions | {denied: None}


def _begin(writer: Writer, course: _Course, mention: Mention, is_first: bool) -> str:
    course.is_present, course.episode = True, course.episode + 1
    relation, words = course.finding[4], writer.say(course.finding[5])
    if relation:
        mention.add(relation, words)
    if not is_first:
        mention.add("onset", "new")
    if mention.cat != DEVICE and writer.chance(0.2):
        mention.dx_certainty = TENTATIVE
    hedge = "possible" if mention.dx_certainty == TENTATIVE else ""
    return f"{hedge} {'' if is_first else 'new'} {words} {course.site} {mention.ent}"


def _follow(writer: Writer, course: _Course, mention: Mention) -> str:
    is_device = mention.cat == DEVICE
    if writer.chance(0.35):
        course.is_present, mention.dx_status = False, NEGATIVE
        course.episode += not is_device
        relation, word, verb = ("placement", "removed", "has been") if is_device else ("improved", "resolved", "has")
    else:
        relation = "no change" if is_device else writer.choice(list(CHANGE_WORDS))
        word, verb = writer.say(CHANGE_WORDS[relation]), "is" if relation == "no change" else "has"
    mention.add(relation, word)
    return f"the {course.site} {mention.ent} {verb} {word}"

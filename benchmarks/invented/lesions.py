"""Chest CT reports with lung nodules, and what each report says about every nodule."""

import re
from datetime import timedelta
from types import SimpleNamespace
from typing import NamedTuple

from invented.dates import Author

LOBES = {"right upper": 6, "right middle": 2, "right lower": 4, "left upper": 4, "left lingula": 1, "left lower": 4}
MARKED = re.compile(r"\[([^\]]*)\]")  # in the wording files, square brackets mark the words that name a nodule


class Nodule(NamedTuple):
    lesion: int
    size: float
    place: str
    density: str
    earlier: float | None = None  # 0 if the nodule is new, None if there is no earlier scan


def _add(author: Author, nodules: list[Nodule], first: int, count: int, earlier: float | None = None) -> list[Nodule]:
    for lesion in range(first, first + count):
        place = author.choice(nodules).place if nodules and author.chance(0.12) else author.weighted(dict(LOBES))
        density = author.weighted({"solid": 6, "part-solid": 1.5, "ground-glass": 2})
        size = min(27.0, 2 + author.lognormvariate(1.5, 0.6) + 4 * (density != "solid"))
        nodules = [*nodules, Nodule(lesion, round(size, 1 if author.chance(0.1) else 0), place, density, earlier)]
    return nodules


def _later(author: Author, nodules: list[Nodule], lesion: int) -> tuple[list[Nodule], list[Nodule]]:
    """The nodules on the next scan, where a new one is numbered `lesion`, and those that have gone."""
    gone, kept = [one for one in nodules if author.chance(0.08)], []
    for one in nodules:
        step = author.pick([0, 1, -1], 6, 3, 1) * max(1, round(one.size * author.uniform(0.1, 0.4)))
        if one not in gone:
            kept.append(one._replace(size=max(2.0, round(one.size + step, 1)), earlier=one.size))
    return _add(author, kept, lesion, int(len(kept) < 6 and author.chance(0.2)), earlier=0), gone


def _mention(author: Author, nodule: Nodule, habit: str, typed: float) -> SimpleNamespace:
    """Decide what the report says of a nodule (`told`), and choose the words for it."""
    side, lobe = nodule.place.split()
    told = {"size": nodule.size, "side": side, "lobe": lobe, "density": nodule.density}
    omitted: list[str] = author.pick([[], ["size"], ["lobe"], ["side", "lobe"]], 89, 5, 5, 1)
    omitted += [] if author.chance(typed if nodule.density == "solid" else 0.95) else ["density"]
    told |= dict.fromkeys(omitted)
    density = told["density"] or "plain"
    one = SimpleNamespace(lesion=nodule.lesion, told=told, change="", before="", noun=author.phrase("kind_plain"))
    one.size = author.measure(nodule.size) if told["size"] else ""
    one.site = author.phrase(f"{side}_{told['lobe'] or 'lung'}") if told["side"] else ""
    one.place = author.phrase("place", site=one.site)
    one.kind, one.kinds, one.density = (author.phrase(f"{key}_{density}") for key in ("kind", "kinds", "density"))
    was = nodule.earlier
    one.trend = "new" if not was else "stable" if nodule.size == was else "grown" if nodule.size > was else "shrunk"
    if nodule.earlier and habit == "earlier" and one.size:
        one.before = author.measure(nodule.earlier, axes=False)
        one.change = author.phrase(f"{one.trend}_from", before=one.before)
    elif nodule.earlier is not None and author.chance(0.8 if one.trend == "new" else 0.4):
        one.change = author.phrase(one.trend)
    one.image = author.phrase("image", series=author.randint(2, 7), image=author.randint(20, 290))
    notes = [one.image] * (author.chance(0.25) and bool(one.site)) + [one.change] * bool(one.change)
    if density == "part-solid" and one.size and not one.before and author.chance(0.5):
        notes.insert(0, author.phrase("core", size=author.measure(max(1, nodule.size // 3), axes=False)))
    one.aside = f" ({'; '.join(notes)})" if notes else ""
    one.tail = f", {', '.join(notes)}" if notes and author.chance(0.5) else one.aside
    return one


def _alone(author: Author, one: SimpleNamespace, key: str) -> str:
    if not (one.size and one.site):
        key = "unplaced" if one.size else "unsized"
    elif key == "single" and one.before and author.chance(0.5):
        key = f"single_{one.trend}"
    elif key == "single" and one.density and author.chance(0.15):
        key = "single_typed"
    return author.sentence(key, **vars(one))


def _prose(author: Author, mentions: list[SimpleNamespace]) -> str:
    sentences = []
    while mentions:
        group = mentions[: author.pick([1, 2, 3], 5, 4, 1)]
        if len(group) == 1 or not all(one.size and one.site for one in group):
            group = group[:1]
            sentences.append(_alone(author, group[0], "single"))
        else:
            a, b = (one.told for one in group[:2])
            alike = len({one.told["density"] for one in group}) == 1
            # An ellipsis is only used where it leaves no doubt about the second nodule's density.
            keys = {"pair": 1, "pair_alike": 2 * alike, "pair_ellipsis": 2 * bool(b["density"] or not a["density"])}
            keys["pair_lobe"] = 6 * bool(a["lobe"] and (a["side"], a["lobe"]) == (b["side"], b["lobe"]))
            key = author.weighted(dict(keys)) if len(group) == 2 else "three_alike" if alike else "three"
            sentences.append(re.sub(" +", " ", author.sentence(key, **dict(zip("abc", group, strict=False)))))
        mentions = mentions[len(group) :]
    return " ".join(sentences)


def _findings(author: Author, mentions: list[SimpleNamespace], habit: str) -> str:
    if not mentions:
        return author.sentence("no_nodules")
    layout = author.pick(["prose", "list", "form"], 6 * (habit != "numbers"), 3, 1.5 * (habit == "numbers"))
    if layout == "prose":
        return _prose(author, mentions)
    key = "form" if layout == "form" else "label" if habit == "numbers" else "bullet"
    mark = author.template(key)  # the same for the whole report
    lines = [mark.format(n=n, **vars(one)) for n, one in enumerate(mentions, 1)]
    if layout == "list":
        lines = [f"{line} {_alone(author, one, 'item')}" for line, one in zip(lines, mentions, strict=True)]
    return re.sub(r"(?m)^.*: \n", "", "\n".join([author.sentence("list_heading"), *lines, ""]))


def _report(author: Author, nodules: list[Nodule], gone: list[Nodule], habit: str) -> tuple[str, list[dict]]:
    typed = author.choice([0.1, 0.6, 1])  # how often this radiologist says that a nodule is solid
    mentions = [_mention(author, one, habit, typed) for one in author.shuffled(nodules)]
    lungs = [_findings(author, mentions, habit)]
    for one in (_mention(author, one, "neither", typed) for one in gone if author.chance(0.8)):
        lungs += [author.sentence("resolved", **vars(one))] * bool(one.size and one.site)
    lungs += [author.sentence("no_others")] * (bool(nodules) and author.chance(0.35))
    topics = [key for key in author.phrases["topics"] if author.chance(0.4)] or ["pleura"]
    other = [author.sentence(key, small=f"{author.randint(5, 14)} mm", aorta=author.randint(32, 44)) for key in topics]
    question = author.sentence("question" if gone or any(one.earlier for one in nodules) else "first_question")
    marked = author.phrase("report", question=question, lungs=" ".join(lungs), other=" ".join(other))
    text = re.sub(r" ?\n ?", "\n", MARKED.sub(r"\1", marked))
    phrases = MARKED.findall(marked)
    if any(text.lower().count(phrase.lower()) > 1 for phrase in phrases):  # a phrase must point at one nodule
        return _report(author, nodules, gone, habit)
    text += _conclusion(author, mentions) if author.chance(0.8) else ""
    rows = [{"phrase": phrase, **one.told, "lesion": one.lesion} for phrase, one in zip(phrases, mentions, strict=True)]
    return text, [{key: author.phrases["names"].get(value, value) for key, value in row.items()} for row in rows]


def _conclusion(author: Author, mentions: list[SimpleNamespace]) -> str:
    if not mentions or not all(one.size and one.site for one in mentions):
        return author.phrase("conclusion", text=author.sentence("summary" if mentions else "summary_none"))
    largest = max(mentions, key=lambda one: one.told["size"])
    key = author.pick(["summary", "repeat", "repeat_largest"], 1, 3, 3 * (len(mentions) > 1))
    return author.phrase("conclusion", text=author.sentence(key, **vars(largest), count=len(mentions)))


def lesion_reports(count: int, language: str, *, unseen: bool, seed: int = 0) -> list[tuple[str, list[dict]]]:
    """Each report, and one row for each lung nodule that is present, in order of mention."""
    author, reports = Author("lesions", language, unseen, f"reports {seed}"), []
    for _ in range(count):
        nodules = _add(author, [], 1, author.pick(range(7), 9, 25, 25, 18, 11, 7, 5))
        nodules, gone = _later(author, nodules, len(nodules) + 1) if nodules and author.chance(0.5) else (nodules, [])
        text, rows = _report(author, nodules, gone, author.pick(["numbers", "earlier", "neither"], 2, 4, 4))
        reports.append((text, [{key: row[key] for key in row if key != "lesion"} for row in rows]))
    return reports


def lesion_patients(
    count: int, language: str, *, unseen: bool, seed: int = 0
) -> list[tuple[str, str, str, list[dict]]]:
    """The patient, ISO date, text and rows of every report, shuffled. A nodule keeps its `lesion` number."""
    author, reports = Author("lesions", language, unseen, f"patients {seed}"), []
    for patient in range(1, count + 1):
        day, habit, last = author.any_day(), author.choice(["numbers", "earlier", "neither"]), author.randint(1, 4)
        nodules, gone = _add(author, [], 1, last), list[Nodule]()
        for _ in range(author.randint(3, 5)):
            reports.append((f"P{patient:04}", day.isoformat(), *_report(author, nodules, gone, habit)))
            nodules, gone = _later(author, nodules, last + 1)
            day, last = day + timedelta(author.randint(80, 380)), max([last, *(one.lesion for one in nodules)])
    return author.shuffled(reports)

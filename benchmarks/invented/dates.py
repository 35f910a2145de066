"""Short clinical letters with three dates, of which the operation's is the answer."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from dragon_baseline.synthetic.writer import Language, Writer

UNSEEN_SHARE = 0.65
RELATIVE_SHARE = 0.1


class Author(Writer):
    """A writer that uses one table of this folder's wording files, and favours `~` wording when `unseen`."""

    def __init__(self, table: str, language: str, unseen: bool, seed: str) -> None:
        super().__init__(f"{table} {language} {unseen} {seed}", Language(language), 1)
        wording = Path(__file__).with_name(f"{language}.toml").read_text(encoding="utf-8")
        self.phrases = tomllib.loads(wording)[table]
        self.is_testing = unseen

    def _wording(self, choices: Sequence[str]) -> str:
        kept = [one[1:] for one in choices if one.startswith("~")]
        if self.is_testing and kept and self.chance(UNSEEN_SHARE):
            return self.choice(kept)
        return self.choice([one for one in choices if not one.startswith("~")])

    def template(self, key: str) -> str:
        return self._wording(self.phrases[key])

    def sentence(self, key: str, **values: object) -> str:
        """A phrase with a capital, and with "an" where English needs it."""
        text = re.sub(r"\b([Aa]) (?=\[?(?:[aeiou8]|1[18](?!\d)))", r"\1n ", self.phrase(key, **values))
        return re.sub(r"^\[?[a-z]", lambda match: match[0].upper(), text)

    def measure(self, size: float, *, axes: bool = True) -> str:
        """A diameter in mm or cm, sometimes with a shorter second axis."""
        unit, scale = ("cm", 10) if size % 1 == 0 and self.chance(0.4 if size >= 10 else 0.08) else ("mm", 1)
        lengths = [size, round(size * self.uniform(0.6, 0.9))] if axes and size >= 6 and self.chance(0.25) else [size]
        numbers = [self.number(length / scale) for length in (lengths[::-1] if self.chance(0.15) else lengths)]
        return self.phrase("length" if len(numbers) == 1 else "axes", a=numbers[0], b=numbers[-1], unit=unit)

    def any_day(self) -> date:
        return date(2016, 1, 1) + timedelta(self.randrange(7 * 365))


def _relative(author: Author, day: date, today: date) -> tuple[str, str]:
    """Words that count from today, and the ISO date they give."""
    days = (today - day).days
    if days > 365:
        key, count, digits = "years_ago", today.year - day.year, 4
    elif days > 61:
        key, count, digits = "months_ago", 12 * (today.year - day.year) + today.month - day.month, 7
    elif days % 7 == 0:
        key, count, digits = "weeks_ago" if days > 0 else "weeks_ahead", abs(days) // 7, 10
    else:
        key, count, digits = "days_ago", days, 10
    numbers = author.phrases["numbers"]
    number = numbers[count - 1] if count <= len(numbers) and author.chance(0.6) else count
    special = f"{key}_{count}"  # such as "yesterday"
    return author.phrase(special if special in author.phrases else key, count=number), day.isoformat()[:digits]


def _spell(author: Author, day: date, today: date, *, is_birth: bool) -> tuple[str, str, str]:
    """A date on its own, with its preposition, and in ISO form as precise as it was written."""
    if not is_birth and author.chance(RELATIVE_SHARE):
        words, iso = _relative(author, day, today)
        return words, words, iso
    # Only dates that are some way off are written without their day or month.
    distance = 0 if is_birth else abs((today - day).days)
    key, digits = author.pick([("day", 10), ("month", 7), ("year", 4)], 5, 2 * (distance > 30), 2 * (distance > 365))
    names = {name: author.phrases[f"{name}_names"][day.month - 1] for name in ("full", "short")}
    ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(day.day, "th")
    words = author.phrase(key, d=day.day, th=ending, m=day.month, y=day.year, yy=f"{day:%y}", **names)
    return words, author.phrase("on_day" if key == "day" else "in_period", date=words), day.isoformat()[:digits]


def _letter(author: Author) -> tuple[str, str, str | None]:
    today, between = author.any_day(), author.randint
    since = author.choice([between(1, 6), 7 * between(1, 8), between(62, 330), between(400, 3000)])
    biopsy = since + between(10, 50)
    days_ago = {
        "operation": since,
        "biopsy": biopsy,
        "scan": biopsy + between(3, 60),
        "referral": biopsy + between(61, 90),
        "appointment": -7 * between(1, 16),
        "birth": between(35 * 365, 85 * 365),
    }
    events = author.sample([event for event in days_ago if event != "operation"], 3)
    if author.chance(0.9):
        events[author.randrange(3)] = "operation"
    procedure, truth, sentences = author.phrase("procedure"), None, []
    for event in events:
        words, when, iso = _spell(author, today - timedelta(days_ago[event]), today, is_birth=event == "birth")
        sentences.append(author.sentence(event, date=words, when=when, procedure=procedure))
        if event == "operation":
            truth = iso
    topics = author.sample(["complaints", "medication", "examination"], between(0, 3))
    if truth is None and author.chance(0.5):
        topics.append("undated")
    filler = [author.sentence(topic, procedure=procedure, weight=between(55, 105)) for topic in topics]
    return author.phrase("letter", body=author.scatter(sentences, filler)), today.isoformat(), truth


def date_reports(count: int, language: str, *, unseen: bool, seed: int = 0) -> list[tuple[str, str, str | None]]:
    """Each letter, its own ISO date, and the date of the operation as precisely as the letter gives it."""
    author = Author("dates", language, unseen, str(seed))
    return [_letter(author) for _ in range(count)]

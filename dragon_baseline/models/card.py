"""The model card: what a saved model does, how well, and what it may give away."""

import datetime
import html
import re
from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.errors import printable
from dragon_baseline.learners.features import FEWEST_PATIENTS
from dragon_baseline.models.description import Description
from dragon_baseline.models.summary import fit_topics
from dragon_baseline.scoring.summary import Topic

CARD_FILE = "README.md"
CARD = """\
# Model card

Made with dragon-kit {kit} on {date}, in model format {format}. Apply it with `dragon predict THIS_FOLDER TABLE RESULT`.

{privacy}

The figures hold for reports like the ones it was trained on. Those of another hospital, period or kind can score far
lower, so label a sample of them and run `dragon validate`. This is a research tool, not a medical device.

## What it predicts

It reads {texts}, and predicts:

{labels}

{topics}
"""
SHARED_WORDS = (
    f"The model stores your labels' names, and the words and phrases that stand with {FEWEST_PATIENTS} patients "
    "or more. A doctor's name or a common surname can be among them."
)
WHOLE_REPORTS = "**Treat this folder as patient data: a prompted model stores whole reports, to show as examples.**"
WEIGHTS = "The trained weights of an encoder or a language model can give training text away to someone who tries."


def write_card(folder: Path, description: Description, suspects: int, warnings: Sequence[str]) -> None:
    topics = list(map(_markdown, fit_topics(description, suspects)))
    card = CARD.format(
        kit=description.kit_version,
        date=datetime.date.today(),
        format=description.format_version,
        privacy=" ".join(describe_privacy(description)),
        texts=" and ".join(_as_text(repr(column)) for column in description.texts.columns),
        labels=_bullets(description.describe()),
        topics="\n\n".join([*topics, f"## Warnings\n\n{_bullets(warnings)}"] if warnings else topics),
    )
    (folder / CARD_FILE).write_text(card, encoding="utf-8", errors="replace")


def describe_privacy(description: Description) -> list[str]:
    used = [one for part in description.parts if part.making for one in part.making.ingredients]
    is_prompted, has_weights = any(one.name.startswith("prompt") for one in used), any(one.pretrained for one in used)
    return [*[WHOLE_REPORTS] * is_prompted, SHARED_WORDS, *[WEIGHTS] * has_weights]


def _markdown(topic: Topic) -> str:
    blocks = [f"## {topic.title}", *map(_as_text, topic.paragraphs)]
    if topic.rows:
        header, *rows = (f"| {' | '.join(map(_as_text, row))} |" for row in [topic.header, *topic.rows])
        blocks.append("\n".join([header, "|" + "---|" * len(topic.header), *rows]))
    return "\n\n".join(blocks)


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_as_text(line)}" for line in lines)


def _as_text(text: str) -> str:
    """Not every Markdown reader honours a backslash before `<`, but all honour an HTML entity."""
    escaped = re.sub(r"[\\`*\[\]|#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(" ".join(text.split())))
    return html.escape(escaped, quote=False)

"""The model card: what a saved model does, how well, and what it may give away."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.models.saved_model import Description
from dragon_baseline.pipeline.outcome import Outcome

CARD_FILE = "README.md"
CARD = """\
# Model card

Made with dragon-kit on {date}, in model format {version}. Apply it with `dragon predict THIS_FOLDER TABLE RESULT`.

## Treat this folder as patient data

**A model can hold words, or whole examples, from its training reports.** The sparse model stores words and phrases as
they stood. A prompted model stores whole reports with their labels, to show as examples. The weights of an encoder or a
fine-tuned language model can give training text away too. Share the folder only with those who may see the reports.

## What it predicts

It reads {texts}, and predicts:

{labels}

## How well

{score}. These took no part in training or in any choice.{calibration}

That holds for reports like the ones it was trained on. Those of another hospital, period or kind can score far lower,
so label a sample of them and check. This is a research tool, not a medical device.

## How it was made

From {train:,} reports to train on and {validation:,} to choose on. `run.json` has the details. A pretrained
model's own licence still applies to what was made from it.

| Part | Weight | Pretrained model |
|---|---|---|
{parts}
{warnings}"""


def write_card(folder: Path, description: Description, outcome: Outcome, warnings: Sequence[str]) -> None:
    score, plans = description.score, {candidate.name: candidate.plan for candidate in outcome.candidates}
    calibration = ""
    if score.share_right is not None:
        calibration = (
            f"\n{score.share_right:.0%} of the answers were right, at a mean confidence of {score.mean_confidence:.0%}."
        )
    pretrained = {name: plan.get("llm") or plan.get("recipe", {}).get("model", "") for name, plan in plans.items()}
    card = CARD.format(
        date=datetime.date.today(),
        version=description.format_version,
        texts=" and ".join(_as_text(repr(column)) for column in description.texts.columns),
        labels=_bullets(description.labels.describe()),
        score=_as_text(str(score)),
        calibration=calibration,
        train=outcome.plan.data["train"].cases,
        validation=outcome.plan.data["validation"].cases,
        parts="\n".join(f"| {n} | {w:.2f} | {_as_text(pretrained[n])} |" for n, w in outcome.blend.weights.items()),
        warnings=f"\n## Warnings\n\n{_bullets(warnings)}\n" if warnings else "",
    )
    (folder / CARD_FILE).write_text(card, encoding="utf-8", errors="replace")


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_as_text(line)}" for line in lines)


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|&#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))

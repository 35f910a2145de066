"""The frame that the imitated reports share."""

from collections.abc import Sequence

from dragon_baseline.synthetic.writer import Writer

RULE = "#" * 30
HEADER = (
    f"{RULE}\nThis report is invented (by a program) and describes nobody. Any name, date, place or number in it\n"
    f"was drawn at random. It has the shape of a clinical report only so that software can be rehearsed.\n{RULE}\n"
)
FILLER = 12  # sentences


def report(w: Writer, findings: Sequence[str], *, opening: str = "", filler: str = "filler") -> str:
    """One report in ten is far longer than an encoder's window."""
    body = w.scatter(findings, w.filler(FILLER * (8 if w.chance(0.1) else 1), filler))
    return f"{HEADER}{w.say('(Klinische gegevens|Indicatie|Aanvraag)')}: {opening or 'zie dossier.'}\nVerslag:\n{body}"


def pathology_report(w: Writer, findings: Sequence[str], *, opening: str = "") -> str:
    return report(w, findings, opening=opening, filler="pathology_filler")

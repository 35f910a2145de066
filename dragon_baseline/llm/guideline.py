"""Read the text that tells a model how to label."""

from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.files import read_text
from dragon_baseline.settings import Settings

MAX_GUIDELINE_BYTES = 1_000_000


def read_guideline(path: Path) -> str:
    if path.suffix.lower() in (".doc", ".docx", ".odt", ".pdf", ".rtf"):
        raise InputError(f"{path}: a guideline is plain text; save it as .txt")
    text = "\n".join(read_text(path, most_bytes=MAX_GUIDELINE_BYTES).splitlines()).strip()
    if not text:
        raise InputError(f"{path}: the guideline is empty")
    return text


def find_guideline(settings: Settings, task_name: str) -> str:
    """The guideline that is set, or else the task's own in the folder of guidelines, or else none."""
    if settings.guideline:
        given = Path(settings.guideline).expanduser()
        places = [given, *(folder / given for folder in map(Path, settings.model_folders))]
        return read_guideline(next((place for place in places if place.exists()), given))
    if not settings.guideline_folder:
        return ""
    folder = Path(settings.guideline_folder).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of guidelines")
    names = {f"{task_name}{suffix}".casefold() for suffix in (".txt", ".md")}
    return next((read_guideline(file) for file in sorted(folder.iterdir()) if file.name.casefold() in names), "")

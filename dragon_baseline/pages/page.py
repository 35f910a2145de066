"""Fill a template of `templates/` and write it as a page. Whatever goes into it stays text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dragon_baseline.drafts import replacing
from dragon_baseline.errors import printable

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters["printable"] = printable


def write_page(path: Path, template_name: str, *, private: bool = True, **context: object) -> None:
    """The page is written piece by piece, and appears whole or not at all."""
    pieces = TEMPLATES.get_template(template_name).generate(**context)
    path.parent.mkdir(parents=True, exist_ok=True)
    # JSON and file names can hold half a surrogate pair, which UTF-8 cannot.
    with replacing(path, private=private) as draft, draft.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(pieces)

"""Fill a template of `templates/` and write it as a page. Whatever goes into it stays text."""

import os
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined


def write_page(path: Path, template_name: str, **context: object) -> None:
    """The page is written piece by piece, and appears whole or not at all."""
    pieces = _templates().get_template(template_name).generate(**context)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        # JSON and file names can hold half a surrogate pair, which UTF-8 cannot.
        with draft.open("w", encoding="utf-8", errors="replace") as page:
            page.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("dragon_baseline.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

"""Files that are written whole or not at all, and that never run code when they are read."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np


def write_json(path: Path, content: object, *, indent: int | None = None, allow_nan: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(json.dumps(content, indent=indent, allow_nan=allow_nan) + "\n", encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_fields(stem: Path, **fields: Any) -> None:
    """Store arrays in `stem`.npz and all else in `stem`.json."""
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    write_json(stem.with_suffix(".json"), {name: fields[name] for name in fields if name not in arrays})
    np.savez(stem.with_suffix(".npz"), **arrays)


def load_fields(stem: Path) -> dict[str, Any]:
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
        return {**json.loads(stem.with_suffix(".json").read_bytes()), **arrays}

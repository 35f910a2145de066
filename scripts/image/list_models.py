"""A build step: from the settings, list the models to fetch and the folders that must then load, each after its kind.

usage: list_models.py RESOURCES LISTS
"""

import sys
import tomllib
from pathlib import Path
from typing import Any


def named_models(settings: dict[str, Any], whose: str) -> list[tuple[str, str]]:
    names = settings.get("model", [])
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    if not names and "encoder" in settings.get("learners", "encoder"):
        sys.exit(f"{whose} name no model, and the image cannot fetch one when it runs. Set `model`.")
    return [("encoder", name) for name in names] + [("llm", name) for name in [settings.get("llm")] if name]


def main(resources: Path, lists: Path) -> None:
    settings = tomllib.loads((resources / "settings.toml").read_text(encoding="utf-8-sig"))
    tables = settings.get("tasks", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        sys.exit("The settings of a task go under a line [tasks.NAME], with the task's whole name.")
    models = named_models(settings, "The settings")
    for task, table in tables.items():
        models += named_models(settings | table, f"The settings of [tasks.{task}]")
    fetch, load = [], []
    for kind, name in dict.fromkeys(models):
        local = name.removeprefix("./").removeprefix("resources/")
        if (resources / local).is_dir() and not Path(name).is_absolute():
            load.append(f"{kind} resources/{local}")
        elif not name.startswith("/opt/ml/model"):  # an archive only arrives when the job runs
            fetch.append(f"{kind} {name}")
            load.append(f"{kind} models/{name}")
    lists.mkdir()
    (lists / "fetch.txt").write_text("\n".join(sorted(fetch)))
    (lists / "load.txt").write_text("\n".join(load))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""Find a pretrained model's files, by `name`, `name@revision` or folder."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import transformers
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from dragon_baseline.errors import InputError

HUB_SECONDS = 5
REVISION_FILE = "revision.txt"  # The image's build leaves it beside each model that it fetched.
COMMIT = re.compile("[0-9a-f]{40}")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def locate_model(name: str, folders: Sequence[str] = ()) -> str:
    """Look in `folders`, on disk and in the cache. Failing that, the name is one to ask the Hub for."""
    exact = [Path(folder, name) for folder in folders]
    places = [*exact, Path(name).expanduser(), *chain.from_iterable(map(_pinned, exact)), *_in_cache(name)]
    return next((str(place) for place in places if (place / "config.json").is_file()), name)


def split_revision(location: str) -> tuple[str, str | None]:
    """What a loader takes: a folder or a name on the Hub, and the branch, tag or commit to ask for."""
    name, _, revision = location.partition("@")
    return (name, revision) if revision and not Path(location).is_dir() else (location, None)


def find_commit(location: str) -> str | None:
    """The commit that a model's files are from, once its config has been loaded. A user's own folder has none."""
    folder = Path(location) if Path(location).is_dir() else _snapshot(location)
    if folder is None:
        return None
    record = folder / REVISION_FILE
    commit = record.read_text(errors="replace").strip() if record.is_file() else folder.name
    return commit if COMMIT.fullmatch(commit) else None


def pin_revision(location: str) -> str:
    """Weights are loaded long after the config, and must not come from a later commit."""
    commit = None if Path(location).is_dir() else find_commit(location)
    return f"{split_revision(location)[0]}@{commit}" if commit else location


def check_available(name: str, folders: Sequence[str] = ()) -> None:
    """Ask the Hub once for a model that is not here. Loading it would try again, for minutes behind a firewall."""
    if not Path(locate_model(name, folders)).is_dir():
        with explain_loading(f"The model {name!r} is neither a model folder nor to be fetched"):
            repository, revision = split_revision(name)
            get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision), timeout=HUB_SECONDS)


@contextmanager
def explain_loading(fault: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file format has errors of its own, and none of them has seen a report
        raise InputError(f"{fault}: {' '.join(str(error).split())[:300]}") from None


def _pinned(place: Path) -> list[Path]:
    """A name without a revision also finds the image's copy of that model, if there is only one."""
    copies = list(place.parent.glob(f"{glob.escape(place.name)}@*"))
    return copies if len(copies) == 1 else []


def _snapshot(name: str) -> Path | None:
    """The cache's folder for a model, which is named after its commit."""
    repository, revision = split_revision(name)
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
    except HFValidationError:  # a path, not a name
        return None
    return Path(config).parent if isinstance(config, str) else None


def _in_cache(name: str) -> list[Path]:
    """The folder of a completely cached model. Given its name, transformers calls the Hub even when told not to."""
    if (folder := _snapshot(name)) is None:
        return []
    files = [path.name for path in folder.iterdir()]
    has_weights = any(file.endswith((".safetensors", ".bin")) for file in files)
    has_tokenizer = any(file.startswith(("tokenizer.json", "vocab.")) or file.endswith(".model") for file in files)
    return [folder] if has_weights and has_tokenizer else []

"""Find a pretrained model's files, by name or folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import transformers
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from dragon_baseline.errors import InputError

HUB_SECONDS = 5

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def locate_model(name: str, folders: Sequence[str] = ()) -> str:
    """Look in `folders`, on disk and in the cache. Failing that, the name is one to ask the Hub for."""
    places = [*(Path(folder, name) for folder in folders), Path(name).expanduser(), *_in_cache(name)]
    return next((str(place) for place in places if (place / "config.json").is_file()), name)


def check_available(name: str, folders: Sequence[str] = ()) -> None:
    """Ask the Hub once for a model that is not here. Loading it would try again, for minutes behind a firewall."""
    if not Path(locate_model(name, folders)).is_dir():
        with explain_loading(f"The model {name!r} is neither a model folder nor to be fetched"):
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=HUB_SECONDS)


@contextmanager
def explain_loading(fault: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file format has errors of its own, and none of them has seen a report
        raise InputError(f"{fault}: {' '.join(str(error).split())[:300]}") from None


def _in_cache(name: str) -> list[Path]:
    """The folder of a completely cached model. Given its name, transformers calls the Hub even when told not to."""
    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:  # a path, not a name
        return []
    if not isinstance(config, str):
        return []
    files = [path.name for path in Path(config).parent.iterdir()]
    has_weights = any(file.endswith((".safetensors", ".bin")) for file in files)
    has_tokenizer = any(file.startswith(("tokenizer.json", "vocab.")) or file.endswith(".model") for file in files)
    return [Path(config).parent] if has_weights and has_tokenizer else []

"""Build steps: fetch encoders as fp16 safetensors and language models as they are, and prove that each loads offline.

usage: bake_models.py fetch|load LIST FOLDER

It does not import the kit, so that a change to the kit does not fetch the models again. The checks of weights
and tokenizers are therefore also in `dragon_baseline/runtime/model_checks.py`.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from string import ascii_letters, digits
from typing import Any

# The platform's build may not reach Xet's hosts. The Hub's client reads this when it is imported.
os.environ["HF_HUB_DISABLE_XET"] = "1"

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download
from safetensors import safe_open
from transformers import AutoConfig, AutoModel, AutoTokenizer

REVISION_FILE = "revision.txt"
COMMON_WORDS = [*digits, *ascii_letters, "the", "of", "and", "no", "de", "van", "en", "geen", "mm"]
MOST_OWN_WORDS = 200


def resolve(name: str) -> tuple[str, str]:
    """The repository of `name` or `name@revision`, and the one commit that all its files are fetched at."""
    repository, _, revision = name.partition("@")
    try:
        commit = get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision or None)).commit_hash
    except Exception as error:  # the Hub's client and its HTTP library each have errors of their own
        sys.exit(f"{name}: it cannot be fetched: {' '.join(str(error).split())}")
    if not commit:
        sys.exit(f"{name}: the Hub does not say which commit that is")
    return repository, commit


def finish_fetch(name: str, folder: Path, commit: str) -> None:
    (folder / name / REVISION_FILE).write_text(commit)
    for file in (folder / name).iterdir():
        file.chmod(0o644)  # safetensors writes files that only their owner can read
    print(f"{name}: fetched at revision {commit}")


def fetch_encoder(name: str, folder: Path) -> None:
    repository, commit = resolve(name)
    with tempfile.TemporaryDirectory() as cache:
        AutoTokenizer.from_pretrained(repository, revision=commit, cache_dir=cache).save_pretrained(folder / name)
        # The check cannot wait for the next step, as saving would make random weights look like real ones.
        model = load_weights(name, repository, revision=commit, cache_dir=cache, dtype=torch.float16)
        model.save_pretrained(folder / name)
    finish_fetch(name, folder, commit)


def fetch_llm(name: str, folder: Path) -> None:
    repository, commit = resolve(name)
    files = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]
    others = ["*/*", "consolidated*"]
    snapshot_download(
        repository, revision=commit, local_dir=folder / name, allow_patterns=files, ignore_patterns=others
    )
    shutil.rmtree(folder / name / ".cache")
    finish_fetch(name, folder, commit)


def load_llm(name: str, folder: Path) -> None:
    """A build machine may lack the memory for the weights, so their files are only opened."""
    AutoConfig.from_pretrained(folder / name)
    load_tokenizer(name, folder)
    tensors = sum(len(safe_open(file, "pt").keys()) for file in (folder / name).glob("*.safetensors"))
    if not tensors:
        sys.exit(f"{name}: it has no weights in safetensors files")
    print(f"{name}: opens offline, {tensors} tensors")


def load_tokenizer(name: str, folder: Path) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(folder / name)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        sys.exit(f"{name}: its tokenizer files are missing")
    # A tokenizer for another script may know no common word, so it is also tried on words of its own.
    own = sorted(token for token in tokenizer.get_vocab() if token.isalpha() and not token.isascii())
    words = [*COMMON_WORDS, *own[:MOST_OWN_WORDS]]
    tokens = {token for word in words for token in tokenizer.encode(word, add_special_tokens=False)}
    if len(tokens - set(tokenizer.all_special_ids)) <= 1:  # SentencePiece also marks the start of an unknown word.
        sys.exit(f"{name}: it has a broken tokenizer, which reads every word as {tokenizer.unk_token or 'unknown'}")
    return tokenizer


def load_weights(name: str, source: str | Path, **options: Any) -> Any:
    """transformers fills missing weights with random numbers. Only the pooler, which the kit does not use, may be."""
    model, loaded = AutoModel.from_pretrained(source, output_loading_info=True, **options)
    if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
        sys.exit(f"{name}: its files lack {len(missing)} weights, such as {', '.join(missing[:3])}")
    return model


def load_encoder(name: str, folder: Path) -> None:
    tokenizer = load_tokenizer(name, folder)
    model = load_weights(name, folder / name, dtype=torch.float32)
    with torch.no_grad():
        states = model(**tokenizer("Geen afwijkingen.", return_tensors="pt")).last_hidden_state
    if not states.isfinite().all():
        sys.exit(f"{name}: its output is not finite")
    print(f"{name}: loads offline, {model.num_parameters() / 1e6:.0f}M parameters")


if __name__ == "__main__":
    # Otherwise a model with .bin weights starts a conversion on the Hub, and loading may fetch native code.
    os.environ.update(DISABLE_SAFETENSORS_CONVERSION="1", USE_HUB_KERNELS="0")
    steps = {"fetch": {"encoder": fetch_encoder, "llm": fetch_llm}, "load": {"encoder": load_encoder, "llm": load_llm}}
    for line in Path(sys.argv[2]).read_text().splitlines():
        kind, model_name = line.split(" ", 1)
        steps[sys.argv[1]][kind](model_name, Path(sys.argv[3]))

"""Build steps: fetch encoders as fp16 safetensors and language models as they are, and prove that each loads offline.

usage: bake_models.py fetch|load LIST FOLDER

It does not import the kit, so that a change to the kit does not fetch the models again.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from transformers import AutoConfig, AutoModel, AutoTokenizer


def fetch_encoder(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        AutoTokenizer.from_pretrained(name, cache_dir=cache).save_pretrained(folder / name)
        AutoModel.from_pretrained(name, cache_dir=cache, dtype=torch.float16).save_pretrained(folder / name)
    for file in (folder / name).iterdir():
        file.chmod(0o644)  # safetensors writes files that only their owner can read


def fetch_llm(name: str, folder: Path) -> None:
    files = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]
    snapshot_download(name, local_dir=folder / name, allow_patterns=files, ignore_patterns=["*/*", "consolidated*"])
    shutil.rmtree(folder / name / ".cache")
    for file in (folder / name).iterdir():
        file.chmod(0o644)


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
    return tokenizer


def load_encoder(name: str, folder: Path) -> None:
    tokenizer = load_tokenizer(name, folder)
    model = AutoModel.from_pretrained(folder / name, dtype=torch.float32)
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

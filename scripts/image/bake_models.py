"""Build steps: fetch models as fp16 safetensors, and prove that each loads offline.

usage: bake_models.py fetch|load LIST FOLDER

It does not import the kit, so that a change to the kit does not fetch the models again.
"""

import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer


def fetch(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        AutoTokenizer.from_pretrained(name, cache_dir=cache).save_pretrained(folder / name)
        AutoModel.from_pretrained(name, cache_dir=cache, dtype=torch.float16).save_pretrained(folder / name)
    for file in (folder / name).iterdir():
        file.chmod(0o644)  # safetensors writes files that only their owner can read


def load(name: str, folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder / name)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        sys.exit(f"{name}: its tokenizer files are missing")
    model = AutoModel.from_pretrained(folder / name, dtype=torch.float32)
    with torch.no_grad():
        states = model(**tokenizer("Geen afwijkingen.", return_tensors="pt")).last_hidden_state
    if not states.isfinite().all():
        sys.exit(f"{name}: its output is not finite")
    print(f"{name}: loads offline, {model.num_parameters() / 1e6:.0f}M parameters")


if __name__ == "__main__":
    step = {"fetch": fetch, "load": load}[sys.argv[1]]
    for line in Path(sys.argv[2]).read_text().splitlines():
        step(line, Path(sys.argv[3]))

"""Cosines between texts, each of which is embedded only once."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from dragon_baseline.runtime.device import detect_hardware
from dragon_baseline.runtime.locations import explain_loading, locate_model, split_revision
from dragon_baseline.settings import Settings
from dragon_baseline.studies.lunguage.scoring.similarity import Similarity

LONGEST, BATCH = 512, 64  # tokens; texts


def cosine_similarity(names: Sequence[str], settings: Settings, texts: Collection[str]) -> Similarity:
    """The mean cosine of two encoders, pooled as the published score pools BioLORD and MedCPT.

    Names get the mean over tokens from the first encoder. All else gets the first token. One encoder takes both places.
    """
    places = {text: place for place, text in enumerate(sorted(texts, key=lambda text: (len(text), text)))}
    pooled = [_embed(name, settings, list(places)) for name in dict.fromkeys(names)]
    (mean, first), (_, other_first) = pooled[0], pooled[-1]
    # With the unit vectors side by side, half of a dot product is the mean of the two cosines.
    for_names, for_attributes = np.hstack([mean, other_first]), np.hstack([first, other_first])

    def cosines(ones: Sequence[str], others: Sequence[str], are_names: bool) -> np.ndarray:
        vectors = for_names if are_names else for_attributes
        return (vectors[[places[one] for one in ones]] @ vectors[[places[own] for own in others]].T).astype(float) / 2

    return cosines


@torch.no_grad()
def _embed(name: str, settings: Settings, texts: list[str]) -> np.ndarray:
    """Unit vectors shaped [2, texts, width]: of the mean over the tokens, and of the first token."""
    hardware = detect_hardware(settings)
    source, revision = split_revision(locate_model(name, settings.model_folders))
    torch.set_num_threads(hardware.threads)
    with explain_loading(f"The encoder {name!r} is neither a model folder nor to be fetched"):
        tokenizer = AutoTokenizer.from_pretrained(
            source, revision=revision, trust_remote_code=False, padding_side="right"
        )
        network = AutoModel.from_pretrained(source, revision=revision, trust_remote_code=False, dtype=torch.float32)
    network = (network.get_encoder() if network.config.is_encoder_decoder else network).to(hardware.device).eval()
    longest, batches = min(LONGEST, tokenizer.model_max_length), []
    for start in range(0, len(texts), BATCH):
        batch = texts[start : start + BATCH]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        states = network(**inputs.to(network.device))[0]
        total = (states * inputs["attention_mask"][..., None]).sum(dim=1)
        batches.append(torch.nn.functional.normalize(torch.stack([total, states[:, 0]]), dim=2).cpu().numpy())
    return np.concatenate(batches, axis=1)

"""Cosines between texts, each of which is embedded only once."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from dragon_baseline.runtime.device import detect_hardware
from dragon_baseline.runtime.locations import explain_loading, locate_model
from dragon_baseline.settings import Settings

LONGEST, BATCH = 512, 64  # tokens; texts


class Encoders:
    """The mean cosine of two encoders, pooled as the published score pools BioLORD and MedCPT.

    Names get the mean over tokens from the first encoder. All else gets the first token. One encoder takes both places.
    """

    def __init__(self, names: Sequence[str], settings: Settings) -> None:
        hardware = detect_hardware(settings)
        torch.set_num_threads(hardware.threads)
        self._encoders = [_Encoder(name, settings, hardware.device) for name in dict.fromkeys(names)]
        self._names: dict[str, np.ndarray] = {}
        self._attributes: dict[str, np.ndarray] = {}

    def prepare(self, texts: Collection[str]) -> None:
        new = sorted(set(texts) - self._names.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            pooled = [encoder.embed(batch) for encoder in self._encoders]
            (mean, first), (_, other_first) = pooled[0], pooled[-1]
            # Unit vectors side by side: half of their product is the mean of the two cosines.
            self._names.update(zip(batch, np.hstack([mean, other_first]), strict=True))
            self._attributes.update(zip(batch, np.hstack([first, other_first]), strict=True))

    def of_names(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        return _cosines(self._names, first, second)

    def of_attributes(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        return _cosines(self._attributes, first, second)


class _Encoder:
    def __init__(self, name: str, settings: Settings, device: str) -> None:
        location = locate_model(name, settings.model_folders)
        with explain_loading(f"The encoder {name!r} is neither a model folder nor to be fetched"):
            self.tokenizer = AutoTokenizer.from_pretrained(location, trust_remote_code=False, padding_side="right")
            network = AutoModel.from_pretrained(location, trust_remote_code=False, dtype=torch.float32)
        self.network = (network.get_encoder() if network.config.is_encoder_decoder else network).to(device).eval()

    @torch.no_grad()
    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors: of the mean over the tokens, and of the first token."""
        longest = min(LONGEST, self.tokenizer.model_max_length)
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        states = self.network(**inputs.to(self.network.device))[0]
        total = (states * inputs["attention_mask"][..., None]).sum(dim=1)
        mean, first = (torch.nn.functional.normalize(pooled, dim=1).cpu().numpy() for pooled in (total, states[:, 0]))
        return mean, first


def _cosines(vectors: dict[str, np.ndarray], first: Sequence[str], second: Sequence[str]) -> np.ndarray:
    ones, others = (np.array([vectors[text] for text in side]) for side in (first, second))
    return (ones @ others.T).astype(float) / 2

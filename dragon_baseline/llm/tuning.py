"""Fine-tune a language model on prompts and their replies, with LoRA adapters."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy

from dragon_baseline.errors import InputError
from dragon_baseline.llm.decoding import Tokens, batches, pad
from dragon_baseline.llm.local import LocalModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.runtime.device import import_bitsandbytes
from dragon_baseline.runtime.step import TrainingStep

RANK = 16
LEARNING_RATE = 5e-4
WARM_UP = 0.08  # share of the schedule


class Tuner:
    """The adapters stay apart from the weights, which may be in 4 bits."""

    def __init__(self, model: LocalModel, seed: int) -> None:
        import_bitsandbytes()
        model.weigh([Prompt("", (), "Yes?")], [["yes"]])  # A model that overflows in fp16 moves to fp32 here.
        torch.manual_seed(seed)
        self.model = model
        self._network: Any = get_peft_model(
            model.network, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        )
        adapters = [parameter for parameter in self._network.parameters() if parameter.requires_grad]
        groups = [{"params": adapters, "lr": LEARNING_RATE, "weight_decay": 0.0}]
        self._step = TrainingStep(groups, fp16=self._network.dtype == torch.float16, loss_scale=2.0**10)
        self._steps = 0
        self._pass_tokens = model.batch_tokens // 16

    def step(self, batch: Sequence[tuple[Prompt, str]], progress: float) -> None:
        """One update. `progress` runs from 0 to 1 over the training, and sets the learning rate."""
        template = self.model.template
        pairs = [(template.encode(prompt), template.encode_reply(reply)) for prompt, reply in batch]
        self._step(lambda: self._losses(pairs), min(0.1 + progress / WARM_UP, 1.05 - progress), self._save_memory)
        self._steps += 1

    def finish(self) -> None:
        self._step.close()
        self._network.gradient_checkpointing_disable()
        self.model.use(self._network)
        if 2 * (skipped := int(self._step.skipped)) > self._steps:
            raise InputError(f"{skipped} of {self._steps} steps had no finite gradient. Try the precision fp32.")

    def _losses(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> Iterator[torch.Tensor]:
        lengths = {index: len(prompt) + len(reply) for index, (prompt, reply) in enumerate(pairs)}
        slack = 24 if self._network.device.type == "cpu" else 256
        for batch in batches(lengths, most_tokens=self._pass_tokens, slack=slack):
            yield self._loss([pairs[index] for index in batch]) / len(pairs)

    def _save_memory(self) -> str | None:
        if self._network.is_gradient_checkpointing:
            return None
        self._pass_tokens = 0
        self._network.train().gradient_checkpointing_enable({"use_reentrant": False})
        return "one prompt at a time, and gradient checkpointing"

    def _loss(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        """The loss on the replies alone, each of which has the same weight."""
        network, replies = self._network, [reply for _, reply in pairs]
        if self.model.config.is_encoder_decoder:
            tokens, mask = pad([prompt for prompt, _ in pairs], network.device, side="right")
            targets, counted = pad(replies, network.device, side="right")
            inputs = {"decoder_input_ids": network.prepare_decoder_input_ids_from_labels(targets)}
        else:
            tokens, mask = pad([prompt + reply[:-1] for prompt, reply in pairs], network.device, side="left")
            targets, counted = pad(replies, network.device, side="left")
            inputs = {"position_ids": (mask.cumsum(dim=1) - 1).clamp(min=0), "logits_to_keep": targets.shape[1]}
        logits = network(input_ids=tokens, attention_mask=mask, use_cache=False, **inputs).logits
        losses = cross_entropy(logits.float().transpose(1, 2), targets, reduction="none") * counted
        return (losses.sum(dim=1) / counted.sum(dim=1)).sum()

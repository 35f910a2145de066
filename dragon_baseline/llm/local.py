"""A chat model or an encoder-decoder model, run in this process by transformers."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
import torch
from accelerate.utils import release_memory
from peft import PeftModel, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from scipy.special import softmax
from transformers import AutoConfig

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import LanguageModel, Reply, Schema
from dragon_baseline.llm.decoding import DecoderState, Tokens, batches, pad, prefix_groups, shared_length
from dragon_baseline.llm.grammar import NOT_FINITE, Grammar
from dragon_baseline.llm.loading import load_network, load_tokenizer
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.llm.template import Template
from dragon_baseline.log import logger
from dragon_baseline.runtime.device import (
    detect_hardware,
    import_bitsandbytes,
    retry_on_out_of_memory,
    use_threads,
)
from dragon_baseline.runtime.locations import explain_loading, find_commit, locate_model, pin_revision, split_revision
from dragon_baseline.runtime.model_checks import find_tokenizer_fault
from dragon_baseline.settings import Settings

DEFAULT_CONTEXT = 8192
RELATIVE_CONTEXT = 2048  # T5 has no last position, and flan-t5 was tuned on inputs of up to this length
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
ADAPTERS = "adapters"  # a folder within a model's own
MODEL_FILES = (".json", ".safetensors", ".model", ".txt", ".jinja")

Answer = TypeVar("Answer")
BatchAnswerer = Callable[[DecoderState, list[int]], list[Answer]]


class LocalModel(LanguageModel):
    def __init__(self, settings: Settings) -> None:
        assert settings.llm
        self.name, self.settings = settings.llm, settings
        self.hardware = detect_hardware(settings)  # first, as a bad model may be dropped and a missing GPU may not
        found = locate_model(self.name, settings.model_folders)
        source, asked = split_revision(found)
        with explain_loading(f"The language model {self.name!r} is neither a model folder nor to be fetched"):
            self.config = AutoConfig.from_pretrained(source, revision=asked, trust_remote_code=False)
            self._location, self.revision = pin_revision(found), find_commit(found)
            tokenizer = load_tokenizer(self._location, self.config)
        kinds = "".join(self.config.architectures or ["CausalLM"])
        if not any(kind in kinds for kind in ("CausalLM", "LMHead", "ConditionalGeneration")):
            raise InputError(f"The model {self.name!r} cannot write text. If it is an encoder, pass it to --model.")
        if fault := find_tokenizer_fault(tokenizer):
            raise InputError(f"The language model {self.name!r} {fault}")
        self.template = Template(tokenizer, encoder_decoder=self.config.is_encoder_decoder)
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        usual = DEFAULT_CONTEXT if positions else RELATIVE_CONTEXT
        self.context = min(settings.llm_context or usual, positions or 2**31)
        self.caches_prefixes = not self.config.is_encoder_decoder
        self._opening: tuple[Tokens, DecoderState] | None = None
        precision = (settings.precision or self.hardware.precision) if self.hardware.device == "cuda" else "fp32"
        is_known_to_overflow = precision == "fp16" and self.config.is_encoder_decoder  # as T5 does
        self.precision = "fp32" if is_known_to_overflow else precision
        self.batch_tokens = 8192 if self.hardware.device == "cpu" else 32_768

    @cached_property
    def network(self) -> Any:
        use_threads(self.hardware.threads)
        dtype, four_bits = DTYPES[self.precision], self.settings.llm_4bit
        with explain_loading(f"The weights of the language model {self.name!r} cannot be loaded"):
            network = load_network(self._location, self.config, self.hardware, dtype, four_bits=four_bits)
            if (adapters := Path(self._location, ADAPTERS)).is_dir():
                import_bitsandbytes()
                network = PeftModel.from_pretrained(network, adapters, torch_device=self.hardware.device)
        in_4_bits = ", with its weights in 4 bits" * getattr(network, "is_loaded_in_4bit", False)
        logger.info(f"{self.name} runs on {network.device.type} in {self.precision}{in_4_bits}")
        return network.eval()

    def use(self, network: Any) -> None:
        """Go on with a changed network, such as one with adapters."""
        self.network, self._opening = network.eval(), None

    def placement(self) -> dict[str, str]:
        precision = next(name for name, dtype in DTYPES.items() if dtype == self.network.dtype)
        return {"device": self.network.device.type, "precision": precision}

    def copy_to(self, folder: Path) -> dict[str, Any]:
        """Only files that cannot hold code are copied."""
        source = Path(locate_model(self._location))  # A download has ended up in the cache by now.
        folder.mkdir()
        for file in source.iterdir():
            if file.suffix in MODEL_FILES:
                shutil.copyfile(file, folder / file.name)
        if not any(folder.glob("*.safetensors")):
            type(self)(self.settings).network.save_pretrained(folder)
        if isinstance(self.network, PeftModel):  # Left to decide about the embeddings, peft asks the Hub.
            self.network.save_pretrained(str(folder / ADAPTERS), save_embedding_layers=False)
        return {"llm_context": self.context, "llm_4bit": getattr(self.network, "is_loaded_in_4bit", False)}

    def show(self, prompt: Prompt) -> str:
        return self.template.show(prompt)

    def count(self, text: str) -> int:
        return len(self.template.encode_text(text))

    def measure(self, prompt: Prompt) -> int:
        return len(self.template.encode(prompt))

    @torch.no_grad()
    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]:
        replies = {option: self.template.encode_reply(option) for own in options for option in own}

        def weigh_batch(state: DecoderState, batch: list[int]) -> list[np.ndarray | None]:
            pairs = [(row, replies[option]) for row, index in enumerate(batch) for option in options[index]]
            step = max(self.batch_tokens // state.mask.shape[1], 1)
            totals = np.concatenate([_likelihoods(state, pairs[at : at + step]) for at in range(0, len(pairs), step)])
            ends = np.cumsum([len(options[index]) for index in batch])
            return [softmax(own) if np.isfinite(own).all() else None for own in np.split(totals, ends[:-1])]

        return self._answer(prompts, weigh_batch, reply_tokens=0, failure=None)

    @torch.no_grad()
    def generate(
        self, prompts: Sequence[Prompt], schema: Schema, *, most_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        matcher = self._grammar.compile(schema)

        def write_batch(state: DecoderState, batch: list[int]) -> list[Reply]:
            # Each prompt has its own seed, so that its reply does not depend on its neighbours in the batch.
            seeds = [crc32(self.show(prompts[index]).encode(), seed) for index in batch]
            return self._grammar.write(state, matcher, most_tokens=most_tokens, temperature=temperature, seeds=seeds)

        return self._answer(prompts, write_batch, reply_tokens=most_tokens, failure=NOT_FINITE)

    @cached_property
    def _grammar(self) -> Grammar:
        return Grammar(self.template, self.config.get_text_config(decoder=True).vocab_size)

    def _answer(
        self, prompts: Sequence[Prompt], answer: BatchAnswerer[Answer], *, reply_tokens: int, failure: Answer
    ) -> list[Answer]:
        """Read the prompts in batches, and let `answer` carry on from each. It gives `failure` for NaN logits."""
        answers: dict[int, Answer] = {}

        def answer_the_rest() -> None:
            if waiting := {index: prompt for index, prompt in enumerate(prompts) if index not in answers}:
                for state, batch in self._read(waiting, reply_tokens):
                    answers.update(zip(batch, answer(state, batch), strict=True))

        def shrink() -> str | None:
            self.batch_tokens //= 2
            can_help = "network" in vars(self) and self.batch_tokens >= 128  # not if the weights did not fit
            return f"smaller batches for {self.name}" if can_help else None

        retry_on_out_of_memory(answer_the_rest, shrink)
        if self.precision == "fp16" and any(one is failure for one in answers.values()):
            self._reload_in_fp32()
            answers = {index: one for index, one in answers.items() if one is not failure}
            retry_on_out_of_memory(answer_the_rest, shrink)
        return [answers[index] for index in range(len(prompts))]

    def _reload_in_fp32(self) -> None:
        """Models such as Gemma 3 overflow in fp16, and a card that uses fp16 has no bf16."""
        logger.warning(f"{self.name} overflows in fp16, so it goes on in fp32, which is slower.")
        recipe = self.network.active_peft_config if isinstance(self.network, PeftModel) else None
        adapters = recipe and get_peft_model_state_dict(self.network, save_embedding_layers=False)
        del self.network
        self.precision, self._opening = "fp32", None
        release_memory()
        if recipe and not isinstance(self.network, PeftModel):  # These adapters were trained here, and are in no file.
            self.use(get_peft_model(self.network, recipe))
            set_peft_model_state_dict(self.network, adapters)

    def _read(self, prompts: dict[int, Prompt], reply_tokens: int) -> Iterator[tuple[DecoderState, list[int]]]:
        indices, sequences = list(prompts), [self.template.encode(prompt) for prompt in prompts.values()]
        # Padding costs a CPU its full price, while writing and a GPU gain most from full batches.
        usual_slack = 24 + 4 * reply_tokens if self.hardware.device == "cpu" else 512 + 16 * reply_tokens
        for shared, start, members in self._starts(sequences, prompts[indices[0]]):
            slack = usual_slack
            if not start.allows_padding:
                # Either each prompt is read whole, with its padding in front, or only equal lengths share a batch.
                shared, start, slack = (0, DecoderState(self.network), slack) if shared <= slack else (shared, start, 0)
            lengths = {member: len(sequences[member]) + reply_tokens for member in members}
            for batch in batches(lengths, most_tokens=self.batch_tokens, slack=slack):
                state = start.rows([0] * len(batch)).read([sequences[member][shared:] for member in batch])
                yield state, [indices[member] for member in batch]

    def _starts(self, sequences: list[Tokens], first: Prompt) -> Iterator[tuple[int, DecoderState, list[int]]]:
        """Groups of prompts, each with the length of its shared start and the state after it."""
        if self.config.is_encoder_decoder:  # An encoder's first token already depends on its last.
            yield 0, DecoderState(self.network), list(range(len(sequences)))
            return
        instruction = self.template.encode(replace(first, examples=(), text="", question=""))
        opening = instruction[: shared_length([instruction, *sequences])]
        if self._opening is None or self._opening[0] != opening:
            empty = DecoderState(self.network)
            self._opening = opening, empty.read([opening]) if opening else empty
        for shared, members in prefix_groups(sequences, len(opening)):
            more = sequences[members[0]][len(opening) : shared]
            yield shared, self._opening[1].rows([0]).read([more]) if more else self._opening[1], members


def _likelihoods(state: DecoderState, pairs: Sequence[tuple[int, Tokens]]) -> np.ndarray:
    """For each (row, reply), the log-likelihood of that reply to the prompt in that row."""
    branch = state.rows([row for row, _ in pairs])
    tokens, mask = pad([reply for _, reply in pairs], state.network.device, side="right")
    logits = branch.logits[:, None]
    if tokens.shape[1] > 1:
        logits = torch.cat([logits, branch.feed(tokens[:, :-1]).float()], dim=1)
    chosen = logits.gather(2, tokens[..., None])[..., 0] - logits.logsumexp(dim=2)
    return chosen.masked_fill(mask == 0, 0).sum(dim=1).double().cpu().numpy()

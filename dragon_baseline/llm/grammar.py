"""Generate only those tokens that keep a reply valid under its schema."""

import json
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper
from llguidance.hf import from_tokenizer

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import Reply, Schema
from dragon_baseline.llm.decoding import DecoderState
from dragon_baseline.llm.template import Template

# One way to space JSON leaves a model no white space to get lost in.
SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "json_allowed_escapes": '"\\'}
CLOSERS = '"]},'  # They are tried from left to right on a reply that has grown too long.
LONGEST_CLOSING = 512  # tokens, for the required fields that such a reply still lacks
NOT_FINITE = Reply(problem="the model's output was not finite")


class Grammar:
    def __init__(self, template: Template, vocabulary_size: int) -> None:
        self._template = template
        self._tokenizer = _guiding_tokenizer(template, vocabulary_size)
        singles = [self._tokenizer.greedy_tokenize(sign) for sign in CLOSERS]
        self._closers = [self._tokenizer.eos_token, *(tokens[0] for tokens in singles if len(tokens) == 1)]

    def compile(self, schema: Schema) -> LLMatcher:
        # Many tokenizers join a space to the first word.
        source = f'start: " "? reply\nreply: %json {json.dumps({**schema, "x-guidance": SPACING})}'
        matcher = LLMatcher(self._tokenizer, LLMatcher.grammar_from_lark(source), log_level=0)
        if matcher.is_error():
            raise InputError(f"No reply can follow the schema: {matcher.get_error().splitlines()[0]}")
        return matcher

    def write(
        self, state: DecoderState, matcher: LLMatcher, *, most_tokens: int, temperature: float, seeds: Sequence[int]
    ) -> list[Reply]:
        drafts = [_Draft(matcher.deep_copy(), torch.Generator().manual_seed(seed), []) for seed in seeds]
        batch = drafts
        for step in range(most_tokens + LONGEST_CLOSING):
            chosen = [
                self._extend(draft, logits, temperature, close=step >= most_tokens)
                for draft, logits in zip(batch, state.logits.cpu(), strict=True)
            ]
            going = [row for row, draft in enumerate(batch) if not draft.is_over]
            if not going:
                break
            if len(going) <= 0.75 * len(batch):  # dropping finished rows copies the cache, so it waits for a few
                state, batch, chosen = state.rows(going), [batch[r] for r in going], [chosen[r] for r in going]
            state.feed(torch.tensor(chosen, device=state.network.device)[:, None])
        return [self._finish(draft) for draft in drafts]

    def _extend(self, draft: "_Draft", logits: torch.Tensor, temperature: float, *, close: bool) -> int:
        if not draft.is_over and not logits.max().isfinite():  # The grammar would turn NaN into a valid reply.
            draft.failed = True
        if draft.is_over:
            return self._template.end
        allowed = torch.frombuffer(bytearray(draft.matcher.compute_logit_bias()), dtype=torch.uint8)[: len(logits)] > 0
        closers = [token for token in self._closers if allowed[token]]
        logits = logits.clamp(min=-1e4)
        scores = logits.masked_fill(~allowed, -torch.inf)
        if closers:
            # A model that wants ` mm` after `14` is done with the number. Left to what is allowed, it adds digits.
            closer = max(closers, key=lambda token: float(logits[token]))
            scores[closer] = torch.logaddexp(scores[closer], logits[~allowed].logsumexp(dim=0))
        if closers and close:
            token, draft.cut = closers[0], True
        elif temperature and allowed.any():
            token = int(torch.multinomial((scores / temperature).softmax(dim=0), 1, generator=draft.random))
        else:
            token = int(scores.argmax())
        draft.matcher.consume_token(token)
        if token != self._tokenizer.eos_token:
            draft.tokens.append(token)
        return token

    def _finish(self, draft: "_Draft") -> Reply:
        if draft.failed:
            return NOT_FINITE
        if draft.matcher.is_error() or not draft.matcher.is_stopped():
            return Reply(problem="the reply did not come to an end")
        return Reply(json.loads(self._tokenizer.decode_str(draft.tokens)), cut=draft.cut)


@dataclass
class _Draft:
    matcher: LLMatcher
    random: torch.Generator
    tokens: list[int]
    cut: bool = False
    failed: bool = False

    @property
    def is_over(self) -> bool:
        return self.failed or self.matcher.is_stopped()


def _guiding_tokenizer(template: Template, size: int) -> LLTokenizer:
    tokenizer = template.tokenizer
    if tokenizer.unk_token_id is None or tokenizer.unk_token_id not in template.encode_text("{}\u2603"):
        end = tokenizer.eos_token_id if template.continues_text else template.end
        return from_tokenizer(tokenizer, n_vocab=max(size, len(tokenizer)), eos_token=end)
    return LLTokenizer(TokenizerWrapper(_Pieces(tokenizer, size)))


class _Pieces:
    """The vocabulary of a model such as T5, which has no braces. Its spare tokens stand in for the missing signs."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        names = tokenizer.convert_ids_to_tokens(list(range(min(len(tokenizer), size))))
        self.eos_token_id, self.bos_token_id = tokenizer.eos_token_id, None
        self.tokens = [name.replace("\u2581", " ").encode() for name in names] + [b"<unused>"] * (size - len(names))
        special = sorted({*tokenizer.all_special_ids, *range(len(names), size)})
        for sign in string.punctuation + string.digits + string.ascii_letters:
            if sign.encode() not in self.tokens and special[-1] > self.eos_token_id:
                self.tokens[special.pop()] = sign.encode()
        self.special_token_ids = special
        self._ids = {token: index for index, token in enumerate(self.tokens) if index not in set(special[:3])}

    def __call__(self, text: bytes) -> list[int]:
        """The longest pieces first. The grammar uses this for the text that it forces."""
        tokens = []
        while text:
            length = next((n for n in range(min(len(text), 20), 0, -1) if text[:n] in self._ids), 0)
            tokens += [self._ids[text[:length]]] if length else []
            text = text[length or 1 :]
        return tokens

"""Faults in a model's files that transformers passes over, and that would only show as a low score.

`scripts/image/bake_models.py` makes the same checks without importing the kit.
"""

from collections.abc import Iterable
from string import ascii_letters, digits
from typing import Any

COMMON_WORDS = [*digits, *ascii_letters, "the", "of", "and", "no", "de", "van", "en", "geen", "mm"]
MOST_OWN_WORDS = 200


def check_weights(missing: Iterable[str]) -> None:
    """transformers fills missing weights with random numbers."""
    if names := sorted(missing):
        raise ValueError(f"its files lack {len(names)} weights, such as {', '.join(names[:3])}")


def find_tokenizer_fault(tokenizer: Any) -> str | None:
    """A tokenizer for another script may know no common word, so it is also tried on words of its own."""
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        return "lacks its tokenizer files"
    if _tells_apart(tokenizer, COMMON_WORDS):
        return None
    own = sorted(token for token in tokenizer.get_vocab() if token.isalpha() and not token.isascii())
    if _tells_apart(tokenizer, own[:MOST_OWN_WORDS]):
        return None
    return f"has a broken tokenizer, which reads every word as {tokenizer.unk_token or 'unknown'}"


def _tells_apart(tokenizer: Any, words: list[str]) -> bool:
    """One token is not enough: SentencePiece also marks the start of a word that it does not know."""
    tokens = {token for word in words for token in tokenizer.encode(word, add_special_tokens=False)}
    return len(tokens - set(tokenizer.all_special_ids)) > 1

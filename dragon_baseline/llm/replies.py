"""Read a value and its probabilities from the reply of a server."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from jsonschema import Draft202012Validator
from pydantic import BaseModel
from pydantic_core import from_json

from dragon_baseline.llm.base import Reply, Schema

WRAPPER = "answer"  # A strict schema needs an object at its root, so any other value is put under this key.
STRICT_KEYWORDS = ("type", "enum", "description")  # Azure refuses limits such as maxItems, so `_trim` applies them.
JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}
# What may come before the answer among a reply's tokens: the model's thought, and the wrapper.
BEFORE_ANSWER = re.compile(rf'(?:.*(?:</think>|<\|message\|>))?(?:\s*\{{\s*"{WRAPPER}"\s*:)?', re.DOTALL)


class TokenChoice(BaseModel):
    """One token of a reply, and the likeliest tokens in its place."""

    token: str
    logprob: float | None = None
    top_logprobs: list["TokenChoice"] | None = None

    @property
    def probability(self) -> float:
        return 0.0 if self.logprob is None else math.exp(min(self.logprob, 0.0))


def needs_wrapper(schema: Schema) -> bool:
    return schema.get("type") != "object"


def as_strict(schema: Schema) -> Schema:
    """The schema in the part of JSON Schema that OpenAI and Azure enforce."""
    return _strict({"type": "object", "properties": {WRAPPER: schema}} if needs_wrapper(schema) else schema)


def parse_reply(content: str, schema: Schema, *, was_cut: bool) -> Reply:
    """The first JSON value, if it keeps to the schema. It may stand in a code fence or after a few words."""
    content = _after_thought(content)
    # `Yes, because ...` is an answer, and `No evidence is needed` is not.
    for option in sorted(schema.get("enum", []), key=lambda option: -len(str(option))):
        end = r"[\"'`*]*(?:[.,;:!](?!\d)|\n" + ("" if was_cut else "|$") + ")"
        if re.match(rf"[\"'`*]*{re.escape(str(option))}{end}", content, re.IGNORECASE):
            return Reply(option)
    if was_cut:  # A number that was cut short would still parse, as another.
        return Reply(problem="the reply was cut at the length limit")
    # Only the first bracket is tried, or an item of a broken list could pass for the whole.
    if start := re.search(r'[\[{"]|-?\d|\b(?:null|true|false)\b', content):
        with suppress(ValueError, RecursionError):
            return _check(json.JSONDecoder(parse_constant=int).raw_decode(content, start.start())[0], schema)
    return Reply(problem="the reply did not keep to the schema" if content else "the reply was empty")


def salvage_list(content: str, schema: Schema) -> Reply | None:
    """The finished items of a list that went on until the length limit. Its last item may be unfinished."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        value = last = from_json(re.sub(r"^[^\[{]*", "", _after_thought(content)), allow_partial=True)
        while not isinstance(last, list):
            last = list(last.values())[-1]
        last.pop()
        return Reply(_check(value, schema).value, cut=True) if last else None
    return None


def share_out(tokens: Sequence[TokenChoice], options: Sequence[str], chosen: str) -> np.ndarray:
    """Follow the reply token by token. What a token that was passed over had goes to the options that it starts."""
    shares, mass, written = np.zeros(len(options)), 1.0, ""
    spellings = [f"{option.casefold()}\0" for option in options]
    lead = BEFORE_ANSWER.findall("".join(step.token for step in tokens))[0]

    def started_by(text: str) -> list[int]:
        if not text.startswith(lead):
            return list(range(len(options))) if lead.startswith(text) else []
        ended = re.sub(r'["\n].*', "\0", text.removeprefix(lead).casefold().lstrip(' "\n'), flags=re.DOTALL)
        return [index for index, spelling in enumerate(spellings) if spelling.startswith(ended)]

    for step in tokens:
        if len(started_by(written + step.token)) < len(started_by(written)):
            # Another spelling of the same choice counts for it.
            others = [
                (other.probability, started)
                for other in step.top_logprobs or []
                if other.token != step.token and other.token.strip(' "')
                if (started := started_by(written + other.token))
            ]
            if total := step.probability + sum(probability for probability, _ in others):
                for probability, started in others:
                    shares[started] += mass * probability / total / len(started)
                mass *= step.probability / total
        written += step.token
    shares[options.index(chosen)] += mass
    return shares


def _after_thought(content: str) -> str:
    """A thought that never ended holds no answer."""
    return content.rpartition("</think>")[2].partition("<think>")[0].strip()


def _check(value: Any, schema: Schema) -> Reply:
    if needs_wrapper(schema) and isinstance(value, dict) and list(value) == [WRAPPER]:
        value = value[WRAPPER]
    shortened: list[Any] = []
    value = _trim(value, schema, shortened)
    if not Draft202012Validator(schema).is_valid(value):
        raise ValueError
    return Reply(value, cut=bool(shortened))


def _trim(value: Any, schema: Schema, shortened: list[Any]) -> Any:
    """Drop what goes beyond the schema, as a grammar would have. Lists that lose items are added to `shortened`."""
    if isinstance(value, dict) and (known := schema.get("properties")):
        is_open = schema.get("additionalProperties", True)
        return {key: _trim(value[key], known.get(key, {}), shortened) for key in value if is_open or key in known}
    if isinstance(value, list):
        most = schema.get("maxItems", len(value))
        # In a list of a fixed length each place has a meaning, and nothing tells which item is one too many.
        if len(value) > most != schema.get("minItems"):
            shortened.append(value)
            value = value[:most]
        return [_trim(item, schema.get("items", {}), shortened) for item in value]
    return value[: schema.get("maxLength")] if isinstance(value, str) else value


def _strict(schema: Schema) -> Schema:
    strict = {keyword: schema[keyword] for keyword in STRICT_KEYWORDS if keyword in schema}
    if "enum" in schema and "type" not in schema:
        types = sorted({JSON_TYPES[type(option)] for option in schema["enum"]})
        strict["type"] = types[0] if len(types) == 1 else types
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = list(map(_strict, schema["anyOf"]))
    if "properties" in schema:
        properties = {name: _strict(own) for name, own in schema["properties"].items()}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return strict

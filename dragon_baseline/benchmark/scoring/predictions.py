"""Read a job's predictions, and check that they have the form that their task asks for.

No message quotes free text from them, because an image could have put a report there.
"""

import json
import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

from dragon_baseline.benchmark.scoring.results import Results
from dragon_baseline.benchmark.scoring.truth import PredictionForm, flatten
from dragon_baseline.benchmark.untrusted import BadOutput, parse_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.task.checks import MAX_MAGNITUDE, check_label, check_nesting, check_uid
from dragon_baseline.task.classes import as_numbers
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName

# Kappa takes the square of the number of classes in memory.
MOST_UNKNOWN_NAMES, LONGEST_UNKNOWN_NAME = 2_000, 200
SAFE_TO_QUOTE = re.compile(r"[-+\d.,e% ]{0,24}|yes|no|true|false|nan|none|null", re.IGNORECASE | re.ASCII)


def read_predictions(results: Results, job: JobName, form: PredictionForm, *, strict: bool = False) -> list[Label]:
    """If a benchmark left no predictions for the job, its record says why."""
    folder = results.path / str(job)
    try:
        return parse_predictions(results.read(job, PREDICTIONS_FILE, form.most_bytes), form, strict=strict)
    except BadOutput as error:
        if job not in results.jobs():
            raise BadOutput("it has not run", f"{folder}: no such folder, so that job has no predictions") from None
        if error.cause == "the file is missing" and (record := results.record(job)) and record.problem:
            raise BadOutput(record.problem, f"{folder} {record.outcome}") from None
        raise BadOutput(f"bad predictions: {error.cause}", f"{folder / PREDICTIONS_FILE}: {error}") from None


def parse_predictions(content: bytes, form: PredictionForm, *, strict: bool) -> list[Label]:
    return check_predictions(parse_untrusted(content, allow_nan=not strict), form, strict=strict)


def check_predictions(content: Any, form: PredictionForm, *, strict: bool = False) -> list[Label]:
    """Give the predictions in the order of the test cases, or raise `BadOutput`.

    A job that has just run is checked strictly. The organisers' scorer also takes NaN, and any number for a class.
    """
    records = _by_uid(content, form)
    has_numerals = form.label_type is LabelType.CLASS and as_numbers(form.names)
    class_types = {str, int, float, bool} if not strict else {str, int, float} if has_numerals else {str}
    predictions, faults = [], []
    for uid, length in form.lengths.items():
        try:
            predictions.append(_check_case(records[uid], form.label_type, length, class_types))
        except InputError as error:
            faults.append((uid, error))
    if faults:
        uid, first = faults[0]
        count = f"{len(faults):,} of {len(records):,} cases {'is' if len(faults) == 1 else 'are'} wrong"
        cause = first.cause if isinstance(first, BadOutput) else first
        raise BadOutput(f"{count}: {cause}", f"{count}, such as uid {uid!r}: {first}")
    unknown = {name for name in flatten(predictions) if isinstance(name, str)} - form.names
    if len(unknown) > MOST_UNKNOWN_NAMES:
        raise BadOutput(f"there are more than {MOST_UNKNOWN_NAMES:,} unknown classes or tags")
    if any(len(name) > LONGEST_UNKNOWN_NAME for name in unknown):
        raise BadOutput(f"an unknown class or tag is longer than {LONGEST_UNKNOWN_NAME} characters")
    return predictions


def doubts_about(predictions: Sequence[Label], form: PredictionForm) -> Iterator[str]:
    """Warnings about predictions that can be scored, but are probably not what their author meant."""
    values = flatten(predictions)
    if form.label_type.is_binary:
        if outside := sum(not 0 <= value <= 1 for value in values):
            guess = "percentages" if min(values) >= 0 and max(values) <= 100 else "logits"
            yield (
                f"{outside:,} of {len(values):,} values lie outside 0 to 1: they run from {min(values):.3g} to "
                f"{max(values):.3g}. Probabilities are wanted; are these {guess}? AUC uses only their order."
            )
    elif form.label_type.is_number:
        # In a list, null is the usual way to say that a value is not there.
        if not form.label_type.has_slots and (empty := values.count(None)):
            yield f"{empty:,} of {len(values):,} values are null or NaN, and count as 0 wherever there is a label."
    else:
        named = [value for value in values if not (form.label_type.is_tags and value == "O")]
        unknown = _unknown_names(set(named), form)
        count = sum(value in unknown for value in named)
        # A test split can lack a rare class that the training split has, so a few unknown names prove nothing.
        folded = {name.strip().casefold() for name in form.names}
        misspelt = any(name.strip().casefold() in folded for name in unknown)
        if count and (form.has_all_names or misspelt or count > len(named) / 2):
            kind = "tags" if form.label_type.is_tags else "classes"
            advice = "Capitals and spaces count." if misspelt else "Spell them as the training file does."
            yield f"{count:,} of {len(named):,} predicted {kind} are in no label, so they count as wrong. {advice}"


def _unknown_names(names: set[str], form: PredictionForm) -> set[str]:
    if form.label_type.is_tags:
        types = {name[2:] for name in form.names}
        return {name for name in names if name[2:] not in types}
    # The scorer reads a single label as a number if all of them are numerals, and then 1.0 is the class "1".
    if form.label_type is LabelType.CLASS and (known := as_numbers(form.names)) and as_numbers(names):
        return {name for name in names if float(name) not in known}
    return names - form.names


def _by_uid(content: Any, form: PredictionForm) -> dict[str, dict[str, Any]]:
    if not isinstance(content, list):
        example = json.dumps([{"uid": "...", form.label_type.value: "..."}])
        raise BadOutput(f"expected a list of cases, such as {example}, but found {_kind(content)}")
    records: dict[str, dict[str, Any]] = {}
    unknown, repeated = [], []
    for number, record in enumerate(content, start=1):
        try:
            uid = check_uid(record)
        except InputError as error:
            raise BadOutput(f"case {number}: {error}") from None
        if uid not in form.lengths:
            unknown.append(number)
        elif uid in records:
            repeated.append(uid)
        else:
            records[uid] = record
    if len(unknown) == 1:
        raise BadOutput(f"the uid of case {unknown[0]} is not in the test split")
    if unknown:
        advice = f"the first is case {unknown[0]}" if records else "are these predictions for another task or split?"
        raise BadOutput(f"{len(unknown):,} of {len(content):,} uids are not in the test split; {advice}")
    missing = [uid for uid in form.lengths if uid not in records]
    for uids, fault in ((list(dict.fromkeys(repeated)), "repeated"), (missing, "missing")):
        count = f"{len(uids):,} of the {len(form.lengths):,} test cases"
        if len(uids) == 1:
            raise BadOutput(f"a uid is {fault}", f"uid {uids[0]!r} is {fault} ({count})")
        if uids:
            raise BadOutput(f"{count} are {fault}", f"{count} are {fault}, such as uids {str(uids[:3])[1:-1]}")
    return records


def _check_case(record: dict[str, Any], label_type: LabelType, length: int, class_types: Set[type]) -> Label:
    """A prediction has the form of a label, except that a binary one is a probability."""
    key = label_type.value
    if key not in record:
        near = next((name for own in LabelType for name in (own.value, own.label_name) if name in record), None)
        raise InputError(f"the key {key!r} is missing" + (f", and {near!r} stands in its place" if near else ""))
    for other in record.keys() - {"uid", key}:
        check_nesting(record[other], depth=2)
    value = record[key]
    is_list = label_type.has_slots or label_type.is_tags
    if is_list and not (isinstance(value, list) and len(value) == length):
        raise _unexpected(
            value, f"a list of {length:,} {'tags, one for each word' if label_type.is_tags else 'values'}"
        )
    if not label_type.is_tags:
        for item in label_type.to_slots(value):
            _check_value(item, label_type, class_types)
    return value if label_type.is_binary else check_label({label_type.label_name: value}, label_type, words=None)


def _check_value(value: Any, label_type: LabelType, class_types: Set[type]) -> None:
    if label_type.is_binary:
        if not (isinstance(value, int | float) and abs(value) < 1e300):
            raise _unexpected(value, "a finite number, the probability from 0 to 1")
    elif label_type.is_number:
        if value is not None and (type(value) not in (int, float) or abs(value) > MAX_MAGNITUDE):
            raise _unexpected(value, f"a number within ±{MAX_MAGNITUDE:g}")
    elif type(value) not in class_types:
        raise _unexpected(value, "a class as a string")


def _unexpected(value: Any, wanted: str) -> BadOutput:
    """Even a short value could be a patient's number, so the cause that may be published gives only its kind."""
    found = _kind(value)
    if isinstance(value, str) and SAFE_TO_QUOTE.fullmatch(value):
        found = f"the string {json.dumps(value)}, in quotes"
    elif isinstance(value, int | float) and len(written := json.dumps(value)) <= 24:
        found = written
    return BadOutput(f"expected {wanted}, but found {_kind(value)}", f"expected {wanted}, but found {found}")


def _kind(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    kinds = {dict: "an object", str: "a string", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")

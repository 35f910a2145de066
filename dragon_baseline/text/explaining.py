"""Say in words how a report is read, so that a person can see where that goes wrong."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from dragon_baseline.text.context import Context
from dragon_baseline.text.measurements import Time, find_measurements, is_telling
from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.reading import OF_ROLE
from dragon_baseline.text.report import Report
from dragon_baseline.text.sections import Role
from dragon_baseline.text.standing import OF_CONTEXT, standings

SECTIONS = {Role.NONE: "Under no known heading", Role.FAMILY: "Family history"}
CONTEXTS = {
    Context.NEGATED: "denied",
    Context.UNCERTAIN: "doubted",
    Context.HISTORICAL: "in the history",
    Context.PAST: "in the past",
    Context.HYPOTHETICAL: "hypothetical",
    Context.OTHER_PERSON: "someone else's",
}
TIMES = {Time.CURRENT: "value", Time.EARLIER: "earlier value", Time.CHANGE: "change"}


def explain(report: Report) -> Iterator[str]:
    """Each sentence under its section, with its contexts and its sizes."""
    notes: dict[int, list[str]] = defaultdict(list)
    for words, note in sorted([*_contexts(report), *_sizes(report)], key=lambda own: own[0].start):
        notes[report.sentence_of[words.start]].append(note)
    shown = [(at, report.sentences[at]) for at in dict.fromkeys(report.sentence_of.tolist())]
    for role, section in groupby(shown, key=lambda own: own[1].role):
        yield SECTIONS.get(role, role.name.capitalize())
        for at, sentence in section:
            yield f"  {f'Entry {sentence.entry}: ' * bool(sentence.entry)}{' '.join(sentence.text.split())}"
            yield from (f"      {note}" for note in notes[at])


def _contexts(report: Report) -> Iterator[tuple[range, str]]:
    is_overruled = standings(report) != OF_CONTEXT[report.contexts]

    def said(at: int) -> tuple[int, str]:
        own = report.contexts[at] & ~OF_ROLE.get(report.roles[at], 0)  # the section's name says the rest
        names = [name for flag, name in CONTEXTS.items() if own & flag]
        return report.sentence_of[at], ", ".join(names + ["overruled by an addendum"] * bool(is_overruled[at]))

    for (_, names), own in groupby(range(len(report.words)), key=said):
        if names and (words := [at for at in own if report.words[at][0].isalnum()]):
            yield (span := range(words[0], words[-1] + 1)), f"{names}: {_quote(report, span)}"


def _sizes(report: Report) -> Iterator[tuple[range, str]]:
    for one in find_measurements(report, find_quantities(report)):
        if one.unit or one.time:
            named = " ".join(report.words[at] for at in one.owner if is_telling(report.lower[at]))
            yield one.words, f"{TIMES[one.time]}: {_quote(report, one.words)}" + f", of: {named}" * bool(named)


def _quote(report: Report, words: range) -> str:
    return " ".join(
        report.source[report.starts[words[0]] : report.starts[words[-1]] + len(report.words[words[-1]])].split()
    )

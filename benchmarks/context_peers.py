"""Compare how the kit, medspaCy, clinlp and EDS-NLP tell whether a mention is the patient's own finding of today.

    pip install medspacy clinlp edsnlp      # in an environment of its own, with this checkout on PYTHONPATH
    python benchmarks/context_peers.py POOL.csv

Each tool is given the same mentions, and keeps its default rules. English has real chest X-ray reports with their MeSH
codes. The Dutch and French sentences are invented by the authors of the kit, which favours it. None of the three has
rules for German or Spanish.
"""

import csv
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import clinlp.ie  # noqa: F401  # registers its components
import edsnlp
import medspacy  # noqa: F401
import spacy
from loguru import logger

from dragon_baseline.synthetic.like_dragon import reports
from dragon_baseline.synthetic.writer import Language, Writer
from dragon_baseline.text import context
from dragon_baseline.text.reading import context_in, read

Span = tuple[int, int]
Example = tuple[str, list[Span], bool]  # a text, its mentions of one finding, and whether that is there
Tool = Callable[[str, Span], bool]

CODES = {"pleural effusion": "Pleural Effusion", "pneumothorax": "Pneumothorax", "edema": "Pulmonary Edema"}
CODES |= {"consolidation": "Consolidation", "atelectasis": "Pulmonary Atelectasis", "fracture": "Fractures, Bone"}
FRENCH = {
    True: [
        *["Il existe une pleurésie.", "Pas de fièvre mais une pleurésie.", "La pleurésie est inchangée."],
        *["Pas de modification de la pleurésie.", "Pleurésie droite, sans pneumothorax.", "On retrouve la pleurésie."],
    ],
    False: [
        *["Pas de pleurésie.", "Absence de pneumothorax ou de pleurésie.", "La pleurésie a disparu."],
        *["Sa mère a eu une pleurésie.", "Pleurésie chez son frère.", "Revenir en cas de pleurésie."],
        *["Le risque de pleurésie est expliqué.", "On ne voit aucune pleurésie.", "La pleurésie n'est plus visible."],
    ],
}


def marked(text: str, term: str, is_there: bool) -> Example:
    return text, [found.span() for found in re.finditer(rf"(?i)\b{term}\w*", text)], is_there


def english(pool: str) -> Iterator[Example]:
    with Path(pool).open(encoding="utf-8") as rows:
        for row in csv.DictReader(rows):
            for term, code in CODES.items():
                yield marked(f"{row['findings']} {row['impression']}", term, code in row["Problems"].split(";"))


def dutch() -> Iterator[Example]:
    writer = Writer("peers", Language.DUTCH, 1)
    writer.is_testing = True
    for templates in (reports.PRESENT, reports.DENIED, reports.RELATIVES, reports.IMAGINED):
        for text in sorted({writer.say(templates, thing="pneumonie") for _ in range(300)}):
            yield marked(text.capitalize(), "pneumonie", templates is reports.PRESENT)


def kit(text: str, span: Span) -> bool:
    sentence = next(own for own in read(text) if own.end > span[0])
    said = context_in(sentence.changes(), span[1] - 1 - sentence.start)
    return not said & (context.NEGATED | context.ASIDE & ~context.HISTORICAL)


def peer(split: Callable, qualify: Callable, is_there: Callable) -> Tool:
    def tool(text: str, span: Span) -> bool:
        doc = split(text)
        doc.ents = doc.spans["ents"] = [doc.char_span(*span, label="finding", alignment_mode="expand")]
        return is_there(qualify(doc))

    return tool


def medspacy_for(language: str) -> Tool:
    nlp = spacy.blank(language)
    nlp.add_pipe("sentencizer")
    qualify = nlp.create_pipe("medspacy_context", config={"language_code": language})
    flags = ("is_negated", "is_family", "is_hypothetical")
    return peer(nlp, qualify, lambda doc: not any(getattr(doc.ents[0]._, flag) for flag in flags))


def clinlp_tool() -> Tool:
    nlp = spacy.blank("clinlp")
    nlp.add_pipe("clinlp_normalizer")
    nlp.add_pipe("clinlp_sentencizer")
    qualify = nlp.create_pipe("clinlp_context_algorithm", config={"phrase_matcher_attr": "NORM"})
    absent = {"Presence.Absent", "Experiencer.Family", "Experiencer.Other", "Temporality.Future"}
    return peer(nlp, qualify, lambda doc: absent.isdisjoint(doc.spans["ents"][0]._.qualifiers_str))


def edsnlp_tool() -> Tool:
    nlp, first, then = edsnlp.blank("eds"), ("normalizer", "sentences"), ("negation", "family", "hypothesis")
    for name in (*first, *then):
        nlp.add_pipe(f"eds.{name}")

    def run(names: tuple[str, ...], doc: object) -> object:
        with nlp.select_pipes(enable=list(names)):
            return nlp(doc)

    return peer(
        lambda text: run(first, text),
        lambda doc: run(then, doc),
        lambda doc: not any(getattr(doc.ents[0]._, flag) for flag in then),
    )


def main(pool: str) -> None:
    logger.remove()
    french = [marked(text, "pleurésie", is_there) for is_there, own in FRENCH.items() for text in own]
    for language, examples, peers in (
        ("en", english(pool), {}),
        ("nl", dutch(), {"clinlp": clinlp_tool()}),
        ("fr", french, {"EDS-NLP": edsnlp_tool()}),
    ):
        named = [example for example in examples if example[1]]
        for name, tool in {"dragon-kit": kit, "medspaCy": medspacy_for(language), **peers}.items():
            started = time.process_time()
            right = sum(any(tool(text, span) for span in spans) == is_there for text, spans, is_there in named)
            print(f"{language} {name:<11} {right} of {len(named)} right, in {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Several readers in one study."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.checking import agreements, differences
from dragon_baseline.labelling.listing import Filter, list_reports
from dragon_baseline.labelling.loop import Stream
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.sheet import write_own_labels
from dragon_baseline.labelling.trainer import Trainer


def own_sheet(pile):
    return pd.read_excel(write_own_labels(pile.study, pile.folder / "own"), engine="calamine")


def test_three_readers_at_once_never_get_the_same_report(make_pile):
    pile, chance = make_pile(320, ["effusion"]), random.Random(0)
    trainer = Trainer(pile.study)
    desks = {reader: pile.loop.next_report(reader).id for reader in ("Anna", "Ben", "Cas")}
    given = {}
    for count in range(300):
        assert len(set(desks.values()) - given.keys()) == 3
        reader = chance.choice(list(desks))
        pile.loop.answer(Reading(desks[reader], reader, Step.LABEL, pile.values(desks[reader])))
        given[desks[reader]] = reader
        if count % 40 == 0:
            pile.loop.advice, pile.loop.review = trainer.advise(), trainer.review()
        desks[reader] = pile.loop.next_report(reader).id
    assert list(own_sheet(pile).effusion_reader) == [given[report] for report in sorted(given)]


def test_a_skip_or_an_added_field_leaves_each_answer_with_its_reader(make_pile):
    pile = make_pile(10, ["effusion"])
    for report in (1, 2):
        pile.loop.answer(Reading(report, "Anna", Step.LABEL, pile.values(report), accepted=["effusion"]))
    pile.loop.set_fields(Schema(fields=pile.study.schema.fields | {"size": Number.of("x")}), "Ben")
    first = pile.study.answers[1]
    pile.loop.answer(replace(first, reader="Ben", skipped=True, accepted=[], previous=first.id))
    pile.answer(2, "Ben")
    columns = ["effusion_reader", "effusion_entered", "size_reader", "size_entered", "reader"]
    assert own_sheet(pile)[columns].fillna("").values.tolist() == [
        ["Anna", "accepted", "", "", "Anna"],
        ["Anna", "accepted", "Ben", "typed", "Anna; Ben"],
    ]


def test_a_second_reader_is_blind_and_nothing_later_raises_the_agreement(make_pile):
    pile = make_pile(fields=["effusion"])
    pile.label(10)
    pile.loop.advice = Trainer(pile.study).advise()
    assert pile.loop.next_report("anna", Stream.SECOND) is None
    seen = []
    while view := pile.loop.next_report("Ben", Stream.SECOND):
        assert (view.answer, view.history, view.suggestions, view.passages) == (None, [], {}, {})
        truth = pile.values(view.id)["effusion"]
        pile.answer(view.id, "Ben", Step.SECOND, effusion=truth if seen else not truth)
        seen.append(view.id)
    fields = pile.study.schema.fields
    (difference,) = differences(pile.study, fields)
    assert (difference.first.report, difference.first.reader, difference.second.reader) == (seen[0], "Anna", "Ben")
    pile.answer(seen[0], step=Step.SETTLE, **difference.second.values)
    assert differences(pile.study, fields) == []
    pile.answer(seen[0], "Ben", Step.SECOND)  # He goes back, now that he knows the first answer.
    assert agreements(pile.study, fields)["effusion"].share.value == 0.9


def test_lists_hide_a_colleagues_answers_and_what_was_seen_is_not_read_blind(make_pile):
    pile = make_pile(fields=["effusion"])
    opened, *others = [view.id for view in pile.label(3)]

    def shown(**options):
        return {entry.id for entry in list_reports(pile.study, "Ben", Filter.DONE, **options)[0] if entry.answer}

    assert shown() == set()
    pile.loop.view(opened, "Ben")
    assert shown() == {opened}
    assert pile.loop.next_report("Ben", Stream.SECOND).id in others
    with pytest.raises(InputError, match="that you have not seen"):
        pile.answer(opened, "Ben", Step.SECOND)
    assert shown(reveal=True) == {opened, *others}
    assert pile.loop.next_report("Ben", Stream.SECOND) is None


def test_a_second_reading_and_its_note_reach_the_sheet(make_pile):
    pile = make_pile(10, ["effusion"])
    pile.answer(1, effusion=True)
    pile.loop.answer(Reading(1, "Ben", Step.SECOND, {"effusion": False}, note="Only a trace"))
    row = own_sheet(pile).iloc[0]
    assert list(row[["effusion", "effusion_second", "second_reader", "second_note"]]) == [
        *("yes", "no", "Ben", "Only a trace")
    ]

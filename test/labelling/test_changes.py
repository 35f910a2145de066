"""Fields can change, and their answers follow."""

import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.changes import Changes
from dragon_baseline.labelling.readings import Draft, Reading, Step
from dragon_baseline.labelling.study import Study


def change(pile, changes=None, **fields):
    """A field that is None goes."""
    kept = {name: field for name, field in (pile.study.schema.fields | fields).items() if field}
    pile.loop.set_fields(Schema(fields=kept), "Anna", changes)


def values(study, name):
    return [study.answers[report].values[name] for report in sorted(study.answers)]


def test_fields_can_change_but_never_lose_an_answer(make_pile):
    pile = make_pile(10, ["effusion", "wear"])
    pile.label(10)
    assert pile.loop.next_report("Anna") is None
    wear, before = pile.study.schema.fields["wear"], values(pile.study, "wear")
    with pytest.raises(InputError, match="'wear' has answers"):
        change(pile, wear=Choice.of("x", choices=["a", "b"]))
    change(pile, wear=None, size=Number.of("size"))
    assert pile.loop.next_report("Anna").answer.values.keys() == {"effusion", "wear"}
    pile.answer(1)
    change(pile, wear=wear)
    assert values(pile.study, "wear") == before


def test_a_new_name_and_merged_choices_reach_answers_second_readings_and_drafts(make_pile):
    pile = make_pile(10, ["wear"])
    pile.label(10)
    pile.answer(1, "Ben", Step.SECOND, wear="severe")
    pile.study.keep_draft("Anna", 2, Draft(values={"wear": "severe"}).model_dump_json())
    wanted = [own and "worn" for own in values(pile.study, "wear")]
    changes = Changes(names={"wear": "spine"}, choices={"wear": {"mild": "worn", "severe": "worn"}})
    change(pile, changes, wear=None, spine=Choice.of("x", choices=["worn", "fine"]))
    for study in (pile.study, Study(pile.folder)):
        assert values(study, "spine") == wanted
        assert study.second_answers[1].values == {"spine": "worn"}
    assert pile.loop.view(2, "Anna").draft.values == {"spine": "worn"}


def test_merged_fields_that_disagree_make_the_report_unsure(make_pile):
    pile = make_pile(10, ["effusion"])
    change(pile, efusion=YesNo.of("x"))
    for report, other in ((1, True), (2, False)):
        pile.loop.answer(Reading(report, "Anna", Step.LABEL, {"effusion": True, "efusion": other}))
    change(pile, Changes(names={"efusion": "effusion"}), efusion=None)
    assert [(own.values, own.unsure, own.note) for own in pile.study.answers.values()] == [
        ({"effusion": True}, False, ""),
        ({"effusion": True}, True, "Before a merge, efusion was False."),
    ]


def test_another_unit_converts_the_earlier_numbers_only(make_pile):
    pile = make_pile(10, ["size"])
    pile.answer(1, size=12)
    change(pile, size=Number.of("x", unit="cm"))
    pile.answer(2, size=3)
    assert values(Study(pile.folder), "size") == [1.2, 3]
    with pytest.raises(InputError, match="cannot go from cm to ml"):
        change(pile, size=Number.of("x", unit="ml"))


def test_the_same_schema_file_again_keeps_what_the_page_made(make_pile):
    pile = make_pile(10, ["effusion", "wear"])
    file = pile.study.schema
    pile.loop.use_file(file, "Anna")
    change(pile, Changes(names={"wear": "spine"}), wear=None, spine=file.fields["wear"], size=Number.of("size"))
    change(pile, effusion=YesNo.of("Fluid too"))
    on_the_page = pile.study.schema
    pile.loop.use_file(file, "Anna")
    assert pile.study.schema == on_the_page
    sharper = Choice.of("Only the neck", choices=["mild", "severe"])
    pile.loop.use_file(Schema(fields=file.fields | {"wear": sharper, "new": YesNo.of("New")}), "Anna")
    assert {name: own.description for name, own in pile.study.schema.fields.items()} == {
        "effusion": "Fluid too",
        "spine": "Only the neck",
        "size": "size",
        "new": "New",
    }

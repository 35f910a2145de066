import sqlite3
from dataclasses import replace

import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.holding_out import scored_labels, training_labels
from dragon_baseline.labelling.learner import QuickModel
from dragon_baseline.labelling.listing import Filter, list_reports
from dragon_baseline.labelling.loop import Conflict, Stream
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.selection import Pool
from dragon_baseline.labelling.study import STUDY_FILE, Study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.learners.sparse.clauses import Batch


def test_a_rare_finding_comes_first_although_many_reports_deny_it(make_pile):
    pile = make_pile(400, ["effusion"], share=0.03)
    views = pile.label(3)
    assert all(pile.values(view.id)["effusion"] for view in views)
    assert views[0].text[slice(*views[0].passages["effusion"])] == "There is a pleural effusion."
    assert views[0].suggestions == {}


def test_a_common_finding_gets_a_model_after_a_few_reports(make_pile):
    pile = make_pile(fields=["effusion"], share=0.8)
    trainer = Trainer(pile.study)
    for _ in range(4):
        pile.label(1)
        pile.loop.advice = trainer.advise()
    assert pile.loop.advice.models["effusion"].classifier.classes == [False, True]


def test_a_large_study_is_searched_for_a_finding_that_its_random_part_lacks(make_pile, monkeypatch):
    monkeypatch.setattr("dragon_baseline.labelling.trainer.POOL_CHARACTERS", 1_000)
    pile = make_pile(300, ["effusion"], share=0.03)
    assert all(pile.values(report)["effusion"] for report in Trainer(pile.study).advise().queue[:3])


@pytest.mark.slow
def test_it_learns_to_suggest_each_type_of_field_and_scores_it(make_pile):
    pile = make_pile()
    trainer = Trainer(pile.study)
    for _ in range(3):
        pile.label(20)
        pile.loop.advice = trainer.advise()
    views = [view for view in pile.label(15) if not view.is_test]
    assert [view.suggestions for view in views] == [pile.values(view.id) for view in views]
    trainer.advise()
    for curve, _ in trainer.review().progress.values():
        assert [point.labels for point in curve] == [10, 20, 35, 50, 60]
        last = curve[-1].score
        assert (last.reports, last.estimate.low < 0.9 < last.estimate.value) == (15, True)


def test_it_tells_a_finding_from_a_question_about_it_where_the_same_words_are_used_for_another():
    things = ["effusion", "pneumonia"], ["pneumonia", "effusion"]
    texts = [f"Question: {asked}. There is {found}." for asked, found in things] * 3
    keywords = Pool(texts).keywords("effusion", YesNo(type="yes/no", description="effusion"))
    model = QuickModel.fit(YesNo.of("effusion"), keywords, Batch.of(texts), [False, True] * 3)
    assert [guess.value for guess in model.guess(Batch.of(texts[:2]))] == [False, True]


def test_test_reports_get_no_help_and_teach_nothing(make_pile):
    pile = make_pile(fields=["effusion"])
    pile.label(30)
    trainer = Trainer(pile.study)
    pile.loop.advice = before = trainer.advise()
    views = pile.label(10)
    assert [view.is_test for view in views] == [False, False, False, False, True] * 2
    assert all(bool(view.suggestions) != view.is_test for view in views)
    assert not any(view.passages for view in views if view.is_test)
    assert not pile.study.test_reports.keys() & before.queue

    before = trainer.advise()
    for report in pile.study.test_reports:  # all wrong
        pile.answer(report, effusion=not pile.values(report)["effusion"])
    after, review = trainer.advise(), trainer.review()
    assert (after.models["effusion"].classifier.weights == before.models["effusion"].classifier.weights).all()
    assert review.progress["effusion"].curve[-1].score.estimate.value < 0.2
    assert review.doubts == []


def test_a_test_report_found_by_search_only_counts_when_its_turn_has_come(make_pile):
    pile = make_pile(fields=["effusion"])
    first, second, third, *_ = pile.study.test_reports
    pile.answer(third)
    assert scored_labels(pile.study, "effusion") == training_labels(pile.study, "effusion") == {}
    assert [view.id for view in pile.label(2, Stream.TEST)] == [first, second]
    pile.loop.next_report("Anna", Stream.TEST)
    assert list(scored_labels(pile.study, "effusion")) == [first, second, third]


def test_a_slip_is_doubted_until_it_is_confirmed(make_pile):
    pile = make_pile(fields=["effusion"], share=0.5)
    slip = pile.label(70)[0].id
    pile.answer(slip, effusion=False)
    trainer = Trainer(pile.study)
    trainer.advise()
    assert [(doubt.report, doubt.guess.value) for doubt in trainer.review().doubts] == [(slip, True)]
    pile.answer(slip, step=Step.CHECK, effusion=False)
    trainer.advise()
    assert trainer.review().doubts == []


def test_two_tabs_cannot_overwrite_each_other_unawares_and_a_repeated_request_is_saved_once(make_pile):
    pile = make_pile(fields=["effusion"])
    first = Reading(1, "Anna", Step.LABEL, {"effusion": True})
    pile.loop.answer(first)
    pile.loop.answer(first)
    other = Reading(1, "Ben", Step.LABEL, {"effusion": False})
    with pytest.raises(Conflict) as conflict:
        pile.loop.answer(other)
    pile.loop.answer(replace(other, previous=conflict.value.answer.id))
    history = Study(pile.folder).history(1)
    assert [(one.reader, one.values["effusion"]) for one in history] == [("Anna", True), ("Ben", False)]
    assert all(one.time for one in history)


@pytest.mark.parametrize(
    "wrong",
    [
        {"effusion": "yes"},
        {"wear": "other"},
        {"size": float("nan")},
        {"size": True},
        {"devices": [[0, 9999]]},
        {"devices": [[0, 4], [0, 4]]},
        {"unknown": True},
    ],
)
def test_an_answer_that_does_not_fit_its_field_is_refused(make_pile, wrong):
    pile = make_pile(10)
    with pytest.raises(InputError, match=next(iter(wrong))):
        pile.answer(1, **wrong)
    assert Study(pile.folder).answers == {}


def test_skipped_and_unsure_reports_are_listed_but_not_asked_again_or_learned_from(make_pile):
    pile = make_pile(4, ["effusion"])
    pile.loop.answer(Reading(1, "Anna", Step.LABEL, skipped=True))
    pile.loop.answer(Reading(2, "Anna", Step.LABEL, {"effusion": True}, unsure=True, note="Ask Zoë"))
    assert {view.id for view in pile.label(2)} == training_labels(pile.study, "effusion").keys() == {3, 4}

    def ids(*search):
        return [entry.id for entry in list_reports(pile.study, "Anna", *search)[0]]

    assert (
        ids(Filter.SKIPPED),
        ids(Filter.UNSURE),
        ids(Filter.ALL, "ZOE\u0308 scan"),
        ids(Filter.ALL, "("),
    ) == (
        [1],
        [2],
        [2],
        [],
    )


def test_a_newer_or_damaged_study_is_refused(make_pile):
    pile = make_pile(5)
    pile.study.close()
    database = sqlite3.connect(pile.folder / STUDY_FILE)
    database.execute("PRAGMA user_version = 3")
    database.close()
    with pytest.raises(InputError, match="newer release"):
        Study(pile.folder)
    (pile.folder / STUDY_FILE).write_text("not a database" * 100)
    with pytest.raises(InputError, match="cannot be opened as a study"):
        Study(pile.folder)

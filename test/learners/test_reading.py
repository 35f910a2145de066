"""What the learners make of sections, contexts and a label's name."""

import hashlib

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import answers, make_job, train
from sheets import reports

import dragon_baseline
from dragon_baseline import metrics
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.learner import QuickModel
from dragon_baseline.learners.encoder import hints
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.learners.sparse.keywords import KeywordModel, Keywords
from dragon_baseline.synthetic.suite import make_samples
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.cases import Wording, labels_of
from dragon_baseline.task.labels import LabelType
from dragon_baseline.text.cues import _expand, _languages
from dragon_baseline.text.report import Report
from dragon_baseline.text.sections import Role

NEW = {
    "Small pericardial effusion.": True,
    "Possible effusion, pericardial.": False,  # a comma parts the words
    "There is fluid around the heart.": True,
    "No pleural or pericardial effusions.": False,
    "Reason for exam: pericardial effusion.\nImpression: normal.": False,
    "Her sister had a pericardial effusion.": False,
    "Findings: Pericardial effusion.\nAddendum: No pericardial effusion.": False,
    "The bones are intact.": False,
}
WORDING = Wording(("pe", "fluid around the heart"), "a pericardial effusion (of any size)")


def test_with_no_label_the_name_decides():
    model = QuickModel.fit(YesNo.of("x"), Keywords.of(WORDING), Batch.of([]), [])
    assert not model.is_taught
    assert [guess.value for guess in model.guess(Batch.of(list(NEW)))] == list(NEW.values())


@pytest.mark.parametrize("yeses", [0, 1, 3])
def test_a_few_labels_are_no_worse_than_none(tmp_path, yeses):
    frame = reports().assign(pe=["yes"] * yeses + ["no"] * (60 - yeses))
    frame.iloc[:yeses, 0] += " A pericardial effusion is seen."
    frame.iloc[30:, 0] += " No pericardial effusion."
    (schema := tmp_path / "schema.toml").write_text(
        f'[fields.pe]\ntype = "yes/no"\ndescription = "{WORDING.description}"\nalso_called = ["{WORDING.names[1]}"]'
    )
    dragon_baseline.fit(frame, tmp_path / "model", text="text", schema=schema, learners="sparse")
    result = dragon_baseline.load(tmp_path / "model").predict(pd.DataFrame({"text": list(NEW)}))
    assert list(result.pe == "yes") == list(NEW.values())


def test_labels_overrule_a_name_that_misleads():
    texts = [f"Visit {at}. {['A cyst.', 'No cyst. A scar.'][at % 2]}" for at in range(40)]
    model = KeywordModel.fit(Batch.of(texts), [False, True] * 20, Keywords.of(Wording(("cyst",))))
    assert (model.probabilities(Batch.of(texts[:2]))[:, 1] > 0.5).tolist() == [False, True]


def test_a_saved_keyword_model_keeps_no_word_of_only_two_patients():
    texts, labels, keywords = (
        ["Jansen has it."] * 4 + ["Nothing."] * 4,
        [True] * 4 + [False] * 4,
        Keywords.of(Wording()),
    )
    name = Batch.of(["Jansen"]).features.indices
    for patients, is_kept in ([1, 1, 2, 2, 3, 4, 5, 6], False), ([1, 2, 3, 3, 4, 5, 6, 7], True):
        model = KeywordModel.fit(Batch.of(texts), labels, keywords, patients=patients)
        assert np.isin(name, model.columns).all() == is_kept


def sizes(template, count, *, earlier):
    pairs = [(5 + 7 * at % 40, 5 + 11 * at % 37) for at in range(count)]
    return [(template.format(before=a, now=b), float(a if earlier else b)) for a, b in pairs]


@pytest.mark.parametrize("earlier", [False, True])
def test_todays_size_and_the_earlier_one_are_both_learned_in_wording_that_is_new(earlier):
    seen = [
        *sizes("Nodule of {now} mm, was {before} mm.", 20, earlier=earlier),
        *sizes("Previously {before} mm, the nodule is now {now} mm.", 20, earlier=earlier),
    ]
    job = make_job(
        LabelType.NUMBER, seen, seen[:5], sizes("It has grown from {before} to {now} mm.", 9, earlier=earlier)
    )
    assert answers(*train(job), job.test) == labels_of(job.test)


@pytest.mark.parametrize("of_family", [False, True])
def test_a_patients_disease_and_a_relatives_are_both_learned(of_family):
    def cases(relatives):
        own = [
            (f"Visit {at}. {who} has gout.", (who != "The patient") == of_family)
            for who in relatives
            for at in range(8)
        ]
        return [*own, *[("No gout.", False)] * 4]

    seen = cases(["The patient", "Her mother", "His brother"])
    job = make_job(LabelType.BINARY, seen, seen[::3], cases(["The patient", "An uncle"]))
    assert [chance > 0.5 for chance in answers(*train(job), job.test)] == labels_of(job.test)


def test_a_model_of_unspaced_numbers_reads_spaced_ones_and_powers():
    seen = [(f"Age {30 + at}. Viral load {1000 + 9137 * at} copies.", 1000.0 + 9137 * at) for at in range(40)]
    new = [("Age 41. Viral load 245 500 copies.", 245_500.0), ("Age 52. Viral load 1.2 x 10⁴ copies.", 12_000.0)]
    job = make_job(LabelType.NUMBER, seen, seen[:5], new)
    assert answers(*train(job), job.test) == labels_of(job.test)


@pytest.mark.parametrize("name", ["Task003", "Task024"])
def test_the_hard_imitations_are_read(name):
    (task,) = choose_tasks(Language.DUTCH, like_dragon=True, names=[name])
    samples = make_samples(task, cases=400, length=0.1)
    job = make_job(task.label_type, samples[170:], samples[120:170], samples[:120], task.name)
    learner, trained = train(job)
    assert metrics.score(learner.setup.target.scoring, labels_of(job.test), answers(learner, trained, job.test)) > 0.95


def test_an_encoder_gets_hints_of_context_section_and_time_unless_it_was_saved_without():
    text = "Findings: no cyst. Nodule 9 mm, was 6 mm."
    by_word = dict(zip(Report.from_text(text).words, hints.body_hints(Report.from_text(text)), strict=True))
    assert [by_word[word][hints.CONTEXT] for word in ("cyst", "Nodule")] == [1, 0]
    assert [by_word[word][hints.TIME] for word in ("9", "6", "cyst")] == [1, 2, 0]
    assert by_word["cyst"][hints.ROLE] == Role.FINDINGS
    assert not hints.body_hints(Report.from_text(text, version=3))[:, hints.CONTEXT :].any()
    widened = hints.with_all_columns({"hints.weight": torch.ones(80, 2)})["hints.weight"]
    assert (len(widened), widened.sum()) == (hints.COLUMNS * hints.VALUES, 160)


def test_the_words_of_text_version_4_have_not_changed():
    """Saved models were trained on what these words find. To change them after a release, raise `TEXT_VERSION`."""
    lists = [
        (table, kind, sorted(phrase for cue in cues for phrase in _expand(cue, language.get("parts", {}))))
        for language in _languages()
        for table in ("cues", "answers", "headings")
        for kind, cues in language.get(table, {}).items()
    ]
    words = [language["words"] for language in _languages()]
    assert hashlib.sha256(repr((lists, words)).encode()).hexdigest()[:12] == "caa1a48e1c6c"

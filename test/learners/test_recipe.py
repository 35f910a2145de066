import math
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dragon_baseline.errors import InputError
from dragon_baseline.learners.encoder.effort import Budget, ModelShape, Workload, choose_any_effort, choose_effort
from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.graphs import Graphs
from dragon_baseline.learners.encoder.probe.recipe import EARLY_HEAD_SHARE, plan_probe
from dragon_baseline.learners.encoder.recipe import plan_recipe
from dragon_baseline.learners.encoder.schedule import Schedule, rate_factor
from dragon_baseline.learners.encoder.speed import filler
from dragon_baseline.runtime.hardware import Hardware, usable_cores
from dragon_baseline.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]
T4 = Hardware("cuda", "T4", 4, int(14.5 * 2**30), (7, 5))
A10G = Hardware("cuda", "A10G", 8, 22 * 2**30, (8, 6))
H100 = Hardware("cuda", "H100", 16, 78 * 2**30, (9, 0))
TWO_CORES = Hardware("cpu", "CPU", 2, 14 * 2**30)
LARGE = ModelShape("large", 24, 1024, 512, 560_000_000, 256_000_000, takes_full_mask=True)
BASE = ModelShape("base", 12, 768, 512, 280_000_000, 190_000_000)
SMALL = ModelShape("small", 12, 384, 512, 118_000_000, 96_000_000)
LONG_REPORTS = Workload(np.linspace(100, 1500, 50), 1.6, 0, 1000, 250, 500)
SENTENCES = Workload(np.linspace(5, 30, 50), 1.6, 0, 500, 100, 200)


def budget(shape, workload, seconds, speed, **settings):
    settings = Settings(**settings)
    return Budget(shape, workload, settings, seconds, dict.fromkeys(shape.windows(workload, settings), speed))


def plan(shape, workload, hardware, seconds, *, speed=None, **settings):
    own = budget(shape, workload, seconds, speed or (9_000 if hardware.device == "cpu" else 120_000), **settings)
    return plan_recipe(own, choose_any_effort(own), hardware, from_probe=True, seed=0)


def probe(shape, workload, seconds, speed, *, is_tags=False, is_last_choice=False):
    choices = {"is_tags": is_tags, "must_fine_tune": False, "is_last_choice": is_last_choice, "seed": 0}
    return plan_probe(budget(shape, workload, seconds, speed), TWO_CORES, **choices)


@pytest.mark.parametrize(("gpu", "precision"), [(T4, "fp16"), (A10G, "bf16"), (H100, "bf16")])
def test_a_gpu_with_time_to_spare_takes_no_shortcut(gpu, precision):
    recipe = plan(LARGE, LONG_REPORTS, gpu, 7200)
    assert (recipe.layers, recipe.window, recipe.focus_words) == (24, 512, None)
    assert (recipe.precision, recipe.lora, recipe.gradient_checkpointing) == (precision, False, False)
    assert 1e-5 <= recipe.learning_rate <= 3e-5
    assert recipe.train_cases == 1000


def test_cuda_graphs_are_for_a_fast_card_and_a_model_that_can_be_captured():
    def has_graphs(shape, hardware, **settings):
        return plan(shape, SENTENCES, hardware, 900, **settings).cuda_graphs

    assert [has_graphs(LARGE, hardware) for hardware in (H100, A10G, T4)] == [True, False, False]
    assert has_graphs(LARGE, T4, cuda_graphs=True)
    assert not has_graphs(LARGE, H100, cuda_graphs=False)
    assert not has_graphs(LARGE, H100, gradient_checkpointing=True)
    assert not has_graphs(replace(LARGE, takes_full_mask=False), H100, cuda_graphs=True)
    assert not has_graphs(LARGE, TWO_CORES, cuda_graphs=True)


@given(st.lists(st.lists(st.integers(3, 505), min_size=1, max_size=4), min_size=1, max_size=8))
@example([[280, 280]] * 5 + [[500]] * 3)
@example([[400] * 3] * 5)
def test_no_part_of_a_batch_is_larger_than_the_largest_graph(lengths):
    """Such a part would need as much memory again."""
    batch = [Example([filler(length, 1)[0].windows[0] for length in own], index) for index, own in enumerate(lengths)]
    parts = Graphs(rows=12, length=505).split(batch)
    assert sorted(own.details for part in parts for own in part) == list(range(len(batch)))
    for part in parts:
        windows = [length for own in part for length in lengths[own.details]]
        assert len(windows) * min(math.ceil(max(windows) / 64) * 64, 505) <= 12 * 505


@pytest.mark.parametrize("seconds", [100, 900, 7200])
@pytest.mark.parametrize("workload", [SENTENCES, LONG_REPORTS])
def test_a_cpu_that_is_as_fast_as_a_gpu_gets_the_same_recipe(workload, seconds):
    of_the_device = {"threads", "precision", "tokens_per_pass", "reasons"}
    card, cores = (plan(LARGE, workload, hardware, seconds, speed=120_000) for hardware in (T4, TWO_CORES))
    assert card.model_dump(exclude=of_the_device) == cores.model_dump(exclude=of_the_device)


def test_a_hurried_gpu_reads_less():
    recipe = plan(LARGE, LONG_REPORTS, T4, 400)
    assert recipe.layers >= 16
    assert recipe.focus_words >= 300
    assert recipe.expected_epochs >= 3


def test_a_small_split_leaves_out_the_top_layers_unless_they_are_asked_for():
    few = replace(SENTENCES, train_cases=150)
    asked = [{}, {"layers": 24}, {"plain_fine_tuning": True}]
    assert [plan(LARGE, few, T4, 900, **settings).layers for settings in asked] == [16, 24, 24]


@pytest.mark.parametrize("cases", [20, 200, 2_000, 5_000])
@pytest.mark.parametrize("workload", [SENTENCES, replace(LONG_REPORTS, words=np.linspace(100, 500, 50))])
def test_an_hour_on_a_t4_gives_at_least_the_baselines_updates(workload, cases):
    recipe = plan(LARGE, replace(workload, train_cases=cases), T4, 3500)
    assert recipe.expected_updates >= max(5 * cases / 8, 80)


def test_fine_tuning_gets_no_time_where_it_would_be_hurried():
    assert choose_effort(budget(BASE, SENTENCES, 900, 4_000))
    assert choose_effort(budget(BASE, SENTENCES, 60, 4_000)) is None
    assert choose_effort(budget(BASE, LONG_REPORTS, 900, 4_000)) is None
    shares = [probe(BASE, SENTENCES, seconds, 4_000).head_share for seconds in (900, 60)]
    assert shares[0] == EARLY_HEAD_SHARE < shares[1]


def test_with_less_time_a_probe_reads_less_and_then_gives_way():
    def focus(seconds, **choices):
        recipe = probe(BASE, Workload(np.full(9, 600), 1.5, 0, 200, 50, 100), seconds, 4_700, **choices)
        assert not recipe or recipe.expected_seconds["reading"] < seconds
        return recipe.focus_words if recipe else "no probe"

    assert (focus(4000), focus(30), focus(160, is_tags=True)) == (None, "no probe", "no probe")
    assert 96 <= focus(100) < focus(160) < 600
    assert 96 <= focus(160, is_tags=True, is_last_choice=True) < 600


def test_the_stronger_model_would_rather_skip_some_short_training_cases_than_give_way():
    workload = Workload(np.full(9, 60), 1.5, 0, 800, 50, 100)
    assert [bool(probe(BASE, workload, seconds, 2_700)) for seconds in (150, 85, 40)] == [True, True, False]
    assert probe(BASE, workload, 40, 2_700, is_last_choice=True).layers < 8


def test_memory_is_saved_only_as_far_as_needed():
    recipes = [plan(LARGE, LONG_REPORTS, replace(T4, free_bytes=int(gib * 2**30)), 7200) for gib in (22, 14.5, 7.6, 5)]
    assert recipes[0].tokens_per_pass > recipes[1].tokens_per_pass >= 4 * 512
    assert [(r.gradient_checkpointing, r.lora) for r in recipes[1:3]] == [(False, False), (True, False)]
    assert recipes[3].lora


def test_two_cores_trade_depth_and_reading_for_epochs():
    hurried, relaxed = (plan(SMALL, LONG_REPORTS, TWO_CORES, seconds) for seconds in (300, 20_000))
    assert hurried.layers < 12
    assert hurried.focus_words < 300
    assert sum(hurried.expected_seconds.values()) <= 300
    assert (relaxed.layers, relaxed.focus_words) == (12, None)
    assert plan(SMALL, SENTENCES, TWO_CORES, 170).layers == 12


def test_a_setting_beats_the_planner():
    recipe = plan(
        SMALL,
        LONG_REPORTS,
        TWO_CORES,
        100,
        layers=9,
        focus=False,
        window=64,
        learning_rate=3e-6,
        batch_size=5,
        lora=True,
    )
    assert (recipe.layers, recipe.focus_words, recipe.window) == (9, None, 64)
    assert (recipe.learning_rate, recipe.batch_size, recipe.lora) == (3e-6, 5, True)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_cpu_quota_is_respected(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == cores


class SimulatedClock:
    left = 100.0


@pytest.mark.parametrize("slowdown", [1, 5])
def test_the_schedule_ends_in_time_when_the_machine_slows_down(slowdown):
    clock = SimulatedClock()
    schedule = Schedule(
        clock,
        max_steps=10_000,
        steps_per_epoch=100,
        step_tokens=100,
        validation_tokens=2_000,
        test_tokens=6_000,
        seconds_per_token=1e-3,
    )
    while stage := schedule.next_stage():
        per_token = 1e-3 * (slowdown if clock.left < 60 else 1)
        clock.left -= per_token * (100 * stage.steps + 2_000 / 3 * stage.validate)
        schedule.trained(stage, tokens=100 * stage.steps, seconds=per_token * 100 * stage.steps)
    assert rate_factor(schedule.progress, 0.1) < 0.01
    assert 0 < clock.left - per_token * 6_000 / 3 < 8


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    file.write_text('time_limit = 10\nepochs = 2\nmodel = "a"\nlearners = ["encoder"]\n', encoding="utf-8-sig")
    monkeypatch.setenv("DRAGON_TIME_LIMIT", "20")
    monkeypatch.setenv("DRAGON_LEARNERS", "Sparse, encoder")
    settings = load_settings(file, time_limit=30, epochs=None)
    assert (settings.time_limit, settings.learners, settings.epochs, settings.model) == (
        30,
        ["sparse", "encoder"],
        2,
        ["a"],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time_limt = 5", "unknown setting 'time_limt'"),
        ("epochs = -1", "'epochs'.*greater than 0"),
        ("epochs 3", "line 1"),
        ("format_version = 2", "format_version"),
    ],
)
def test_a_wrong_settings_file_is_refused(tmp_path, content, cause):
    (tmp_path / "settings.toml").write_text(content)
    with pytest.raises(InputError, match=f"settings.toml.*{cause}"):
        load_settings(tmp_path / "settings.toml")


def test_every_setting_is_explained_and_the_examples_are_valid():
    text = (ROOT / "resources/settings.toml").read_text()
    uncommented = tomllib.loads(re.sub(r"^# (\w+ = )", r"\1", text, flags=re.MULTILINE))
    assert next(iter(uncommented)) == "time_limit"
    assert Settings(**uncommented).model_fields_set == set(Settings.model_fields)
    assert all(field.description for field in Settings.model_fields.values())

"""The parts of the image that can be tested without building it."""

import runpy
import shutil
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from dragon_baseline.pipeline.submission import uploaded_models, with_archive
from dragon_baseline.settings import load_settings

ROOT = Path(__file__).parents[1]
check_torch = runpy.run_path(str(ROOT / "scripts/image/check_torch.py"))
list_models = runpy.run_path(str(ROOT / "scripts/image/list_models.py"))["main"]


@pytest.mark.parametrize(
    ("architectures", "serves"),
    [
        ("sm_50 sm_75 sm_90", True),
        ("sm_70 sm_80", True),
        ("sm_60 compute_60", True),
        ("sm_80 compute_90", False),
        ("sm_60", False),
    ],
)
def test_a_cuda_build_must_serve_the_t4(architectures, serves):
    assert check_torch["serves_t4"](architectures) == serves


def test_a_changed_torch_stops_the_build():
    check_torch["verify"](check_torch["installed"]())
    with pytest.raises(SystemExit, match=r"changed torch.*torch==0\.1"):
        check_torch["verify"]("torch==0.1")


def test_requirements_pin_every_dependency_but_torch():
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    pins = dict(line.split("==") for line in lines)
    assert not any(check_torch["TORCH_PACKAGES"].fullmatch(name) for name in pins)
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert needed.name == "torch" or pins[needed.name] in needed.specifier


def test_only_hub_models_are_fetched(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "settings.toml").write_text('model = ["resources/mine", "org/name", "/opt/ml/model"]\nllm = "org/chat"')
    list_models(tmp_path, tmp_path / "lists")
    assert (tmp_path / "lists/fetch.txt").read_text() == "encoder org/name\nllm org/chat"
    assert (tmp_path / "lists/load.txt").read_text().splitlines() == [
        "encoder resources/mine",
        "encoder models/org/name",
        "llm models/org/chat",
    ]
    (tmp_path / "settings.toml").write_text("time_limit = 60")
    with pytest.raises(SystemExit, match="name no model"):
        list_models(tmp_path, tmp_path / "other")


def test_a_model_archive_is_recognised_by_its_files(tmp_path):
    assert uploaded_models(tmp_path) == []
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.json").touch()
    assert uploaded_models(tmp_path) == uploaded_models(tmp_path / "mine") == [str(tmp_path / "mine")]


def test_an_archive_can_hold_an_encoder_and_a_language_model(tmp_path, small_model):
    shutil.copytree(small_model, tmp_path / "model/mine")
    (tmp_path / "model/t5").mkdir()
    (tmp_path / "model/t5/config.json").write_text('{"is_encoder_decoder": true}')
    (tmp_path / "settings.toml").write_text('model = "org/name"')
    settings = with_archive(load_settings(tmp_path / "settings.toml"), tmp_path / "model")
    assert (settings.model, settings.llm) == ([str(tmp_path / "model/mine"), "org/name"], str(tmp_path / "model/t5"))
    assert settings.taking_part == ["sparse", "encoder", "prompt"]

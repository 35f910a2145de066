"""Every name, command and flag that the docs of commit 8902946 call public is still there."""

import inspect
import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import dragon_baseline

RELEASED = Path(__file__).parent / "8902946"
TRAINING = "--epsilon --guideline --learners --llm --llm-url --metric --model --settings --time-limit"
COMMANDS = {
    "demo": "--model --time-limit",
    "check": "",
    "plan": TRAINING,
    "prompt": "--case --examples --guideline --llm --llm-url --plan --settings",
    "run": f"{TRAINING} --plan",
    "synth": "--cases --folds --language --length --like-dragon --seed --tasks",
    "benchmark": f"{TRAINING} --again --container-command --cpus --folds --gpus --image --jobs --memory "
    "--model-folder --plan --processes --slurm --slurm-gpus --slurm-option --slurm-partition "
    "--slurm-time --tasks --timeout",
    "score": "--folds --output --tasks",
    "compare": "--folds --html --json --name --resamples --seed --tasks",
    "check-image": "--container-command --gpu --keep-as --model-folder --no-run --time-limit",
    "example-table": "",
    "fit": f"{TRAINING} --encoding --group --html --id --label --order --overwrite --plan --seed --sheet --text --type",
    "predict": "--encoding --evidence --html --id --llm-url --no-evidence --settings --sheet --text",
    "extract": "--certainty --date --date-order --encoding --guideline --html --id --llm --llm-url --patient "
    "--prompt --repeats --schema --settings --sheet --strategy --temperature --text --vocabulary",
    "evaluate": "--as-package --encoder --encoding --html --id --json --raters --schema --sections --settings --sheet",
    "example": "--language --reports --seed",
    "import": "--encoding --group --id --label --order --seed --sheet --task --text --type",
}
NAMES = {
    "dragon_baseline": "DragonBaseline InputError Model fit load predict",
    "dragon_baseline.main": "DragonBaseline",
    "dragon_baseline.nlp_algorithm": "NLPAlgorithm ProblemType TaskDetails LabelDetails",
}
UPSTREAM_ATTRIBUTES = """
    process load validate analyze preprocess train predict save verify_predictions remove_common_prefix_from_reports
    scale_labels add_dummy_test_labels prepare_labels_for_huggingface shuffle_train_data predict_ner
    predict_multi_label_ner predict_huggingface task df_train df_val df_test device label_scalers common_prefix
    dataset_train_path dataset_val_path dataset_test_path task_details_path test_predictions_path model_save_dir
    model_name learning_rate warmup_ratio gradient_checkpointing num_train_epochs max_seq_length
    create_strided_training_examples per_device_train_batch_size gradient_accumulation_steps fp16
    load_best_model_at_end metric_for_best_model time_limit
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_flags(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["dragon", command, "--help"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_module("dragon_baseline", run_name="__main__")
    assert stop.value.code == 0
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)(?: / (--[\w-]+))?", capsys.readouterr().out, re.MULTILINE)
    assert set(COMMANDS[command].split()) <= {flag for pair in listed for flag in pair}


@pytest.mark.parametrize("module", NAMES)
def test_a_module_keeps_its_names(module):
    assert [name for name in NAMES[module].split() if not callable(getattr(import_module(module), name, None))] == []


@pytest.mark.parametrize(
    ("name", "positional", "keywords"),
    [
        ("fit", "frame folder", "text label group type order overwrite"),
        ("load", "folder", ""),
        ("predict", "model frame", "text evidence"),
        ("DragonBaseline", "input_path output_path workdir model_name", ""),
    ],
)
def test_a_function_keeps_its_arguments(name, positional, keywords):
    signature = inspect.signature(getattr(dragon_baseline, name))
    assert list(signature.parameters)[: len(positional.split())] == positional.split()
    assert set(keywords.split()) <= signature.parameters.keys()
    signature.bind(*positional.split(), **dict.fromkeys(keywords.split()))  # fails on a new required argument


def test_the_upstream_class_keeps_its_attributes(tmp_path):
    algorithm = dragon_baseline.DragonBaseline(RELEASED / "numbered", tmp_path, tmp_path)
    algorithm.load()
    assert set(UPSTREAM_ATTRIBUTES.split()) <= set(dir(algorithm))


def test_a_model_keeps_its_attributes_and_result_columns():
    folder, frame = RELEASED / "models/yes-no-sparse", pd.read_csv(RELEASED / "new.csv")
    model = dragon_baseline.load(folder, threads=1)
    assert isinstance(model, dragon_baseline.Model)
    assert (model.folder, model.score.metric, model.score.value, model.score.reports) == (folder, "auc", 1, 8)
    assert model.score.interval[0] < model.score.interval[1]
    released = pd.read_json(f"{folder}.jsonl", lines=True)
    for result in (model.predict(frame, text="text", evidence=True), dragon_baseline.predict(folder, frame)):
        assert list(result["fluid_confidence"]) == pytest.approx(list(released["confidence"]), abs=3e-4)
        assert list(result["fluid"]) == list(released["fluid"])


def test_bad_input_raises_a_value_error(tmp_path):
    assert issubclass(dragon_baseline.InputError, ValueError)
    with pytest.raises(dragon_baseline.InputError):
        dragon_baseline.load(tmp_path)

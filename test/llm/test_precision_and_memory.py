"""What only a GPU or the platform's limits bring about: half precision, overflow, and a limit on memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_job, on_pretend_gpu, write_job
from language_models import open_model, write_tiny_model
from safetensors.torch import load_file, save_file

from dragon_baseline.errors import InputError
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.llm.tuning import Tuner
from dragon_baseline.task.labels import LabelType

pytestmark = pytest.mark.slow

PROMPTS = [Prompt("Is there a mass?", (), report) for report in ("A mass.", "The liver is normal.")]
OPTIONS = [["no", "yes"]] * 2
WORD = {"type": "string", "minLength": 4, "maxLength": 8}


def change_weights(folder, change):
    file = Path(folder, "model.safetensors")
    weights = load_file(file)
    change(weights)
    save_file(weights, file)
    return folder


@pytest.mark.parametrize(("card", "precision"), [("T4", "fp16"), ("A10G", "bf16")])
def test_a_job_is_prompted_and_fine_tuned_on_a_card_with_no_network(card, precision, tmp_path):
    llm, log = write_tiny_model(tmp_path / "llm", num_hidden_layers=1), tmp_path / "card.log"
    job = write_job(make_job(LabelType.NUMBER, [("A cyst of 4 mm.", 4), ("A cyst of 7 mm.", 7)]), tmp_path / "job")
    command = [sys.executable, "-m", "dragon_baseline", "run", job, tmp_path, "--learners", "prompt", "--llm", llm]
    environment = on_pretend_gpu(card, log, DRAGON_THREADS="1", DRAGON_STRICT="true")
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    record = json.loads((tmp_path / "run.json").read_text())
    assert {one["name"]: one["status"] for one in record["candidates"]} == {
        "prompt": "finished",
        "prompt-tuned": "finished",
    }
    plans = record["plan"]["learners"]["prompt"]
    assert {(plan["device"], plan["precision"]) for plan in plans.values()} == {("cuda", precision)}
    assert plans["prompt-tuned"]["steps_made"] == 5
    assert "network" not in log.read_text()


def test_a_model_that_overflows_in_fp16_goes_on_in_fp32(tmp_path, logged_warnings):
    """Like Gemma 3, it has values above 65,504 between its layers."""
    llm = change_weights(write_tiny_model(tmp_path), lambda w: w["model.layers.0.mlp.down_proj.weight"].mul_(2e4))
    expected = open_model(llm=llm)
    for ask in (
        lambda m: np.array(m.weigh(PROMPTS, OPTIONS)).tolist(),
        lambda m: m.generate(PROMPTS, WORD, most_tokens=4),
    ):
        model = open_model(llm=llm)
        model.precision = "fp16"  # as on a T4
        assert ask(model) == ask(expected)
        assert model.network.dtype == torch.float32
    assert ["overflows in fp16" in warning for warning in logged_warnings()] == [True, True]


def test_adapters_on_4_bit_weights_survive_the_move_to_fp32_and_saving(tmp_path):
    model = open_model(llm=write_tiny_model(tmp_path, hidden_size=64, head_dim=32), llm_4bit=True)
    untuned, tuner = model.weigh(PROMPTS, OPTIONS), Tuner(model, seed=0)
    tuner.step([(PROMPTS[0], "yes")], progress=0.1)
    tuner.finish()
    tuned = model.weigh(PROMPTS, OPTIONS)
    model.precision = "fp16"
    model.network.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits * torch.nan)
    np.testing.assert_array_equal(model.weigh(PROMPTS, OPTIONS), tuned)
    assert not np.array_equal(tuned, untuned)
    settings = model.copy_to(tmp_path / "copy")
    assert settings["llm_4bit"]
    np.testing.assert_array_equal(open_model(llm=str(tmp_path / "copy"), **settings).weigh(PROMPTS, OPTIONS), tuned)


def test_logits_that_no_precision_mends_give_no_answer(tmp_path):
    model = open_model(
        llm=change_weights(write_tiny_model(tmp_path), lambda w: w["model.norm.weight"].fill_(torch.nan))
    )
    assert model.weigh(PROMPTS, OPTIONS) == [None, None]
    assert {reply.problem for reply in model.generate(PROMPTS, WORD, most_tokens=4)} == {
        "the model's output was not finite"
    }
    tuner = Tuner(model, seed=0)
    tuner.step([(PROMPTS[0], "yes")], progress=0.1)
    with pytest.raises(InputError, match="1 of 1 steps had no finite gradient"):
        tuner.finish()


def test_a_missing_weight_is_an_error_and_not_a_random_number(tmp_path):
    model = open_model(llm=change_weights(write_tiny_model(tmp_path), lambda weights: weights.pop("lm_head.weight")))
    with pytest.raises(InputError, match="lack 1 weights, such as lm_head"):
        model.weigh(PROMPTS, OPTIONS)


LOAD_UNDER_A_LIMIT = """
import re, resource, sys
from pathlib import Path
from dragon_baseline.llm import loading, open_language_model
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.settings import Settings

def answer(folder):
    model = open_language_model(Settings(llm=folder, llm_4bit=True, threads=1))
    print(model.network.is_loaded_in_4bit, model.weigh([Prompt("", (), "?")], [["no", "yes"]])[0].sum().round(3))

answer(sys.argv[1])  # A tiny model goes first, so that the libraries have taken their own memory.
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
files = sum(file.stat().st_size for file in Path(sys.argv[2]).glob("*.safetensors"))
resource.setrlimit(resource.RLIMIT_DATA, (used + int(0.8 * files), resource.RLIM_INFINITY))
try:
    loading.AutoModelForCausalLM.from_pretrained(sys.argv[2], dtype="bfloat16")
except (RuntimeError, MemoryError):
    print("The plain way fails.")
answer(sys.argv[2])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, where RLIMIT_DATA counts mapped files")
def test_a_model_loads_in_4_bits_under_a_memory_limit_that_its_files_exceed(tmp_path):
    """The platform allows 15 GiB, and an 8B model in bf16 takes about as much. Here it is 48 MB against 60."""
    # On a CPU with bf16, bitsandbytes needs every matrix to be a multiple of 64 wide, as those of real models are.
    sizes = {"hidden_size": 192, "intermediate_size": 768, "num_hidden_layers": 60, "head_dim": 32}
    folders = (
        write_tiny_model(tmp_path / "tiny", hidden_size=64, head_dim=32),
        write_tiny_model(tmp_path / "large", dtype="bfloat16", **sizes),
    )
    # malloc hands a large tensor straight back to the system. These small ones get the same treatment.
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [sys.executable, "-c", LOAD_UNDER_A_LIMIT, *folders]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["True 1.0", "The plain way fails.", "True 1.0"], result.stderr[-2000:]


IMPORT_ON_A_CPU_WITH_BF16 = """
import ctypes, os, kernels
from dragon_baseline.runtime.device import import_bitsandbytes

ctypes.CDLL.has_avx512bf16_cpu = lambda _: True
kernels.get_kernel = lambda name, **_: print("asked the Hub for", name, flush=True)
if os.fork():
    os.wait()
    import_bitsandbytes()
    print("imported without it")
else:
    import bitsandbytes
    os._exit(0)
"""


def test_importing_bitsandbytes_does_not_ask_the_hub_for_code():
    result = subprocess.run([sys.executable, "-c", IMPORT_ON_A_CPU_WITH_BF16], capture_output=True, text=True)
    assert result.stdout.splitlines() == [
        "asked the Hub for kernels-community/quantization-bitsandbytes",
        "imported without it",
    ]

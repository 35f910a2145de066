"""Each family of architectures, as a tiny model that is built from its config."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from language_models import CHAT_TEMPLATES, open_model, plain_likelihood, write_tiny_model
from safetensors.torch import load_file, save_file
from scipy.special import log_softmax

from dragon_baseline.llm.prompts import Demonstration, Prompt
from dragon_baseline.llm.tuning import Tuner

pytestmark = pytest.mark.slow

WINDOW = {"sliding_window": 24}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
LINEAR = {
    f"linear_{part}": size
    for part, size in [("key_head_dim", 8), ("value_head_dim", 8), ("num_key_heads", 2), ("num_value_heads", 2)]
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
FAMILIES = {
    "llama": {},
    "qwen3": {"template": "thinking"},
    "phi3": WINDOW,
    "mistral": {**WINDOW, "template": "mistral"},
    "mistral3": {"template": "mistral", "vision_config": VISION},
    "gemma3_text": MIXED,
    "gemma3": {**MIXED, "vision_config": VISION},
    "gpt_oss": {**MIXED, "template": "harmony", "num_local_experts": 2, "num_experts_per_tok": 1},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"], **LINEAR},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"], "num_local_experts": 0, **MAMBA},
}
REPORTS = ["A mass.", "The liver is normal, as is the spleen.", "No mass in the left lung."]
OPTIONS = ["yes", "no", "not stated at all"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_gives_the_answers_of_each_prompt_alone_and_the_model_can_be_tuned(family, tmp_path):
    model = open_model(llm=write_tiny_model(tmp_path, family, **FAMILIES[family]))
    schema = {"type": "string", "minLength": 12, "maxLength": 16}
    # A short instruction is read again for each prompt, and a long one is shared.
    for instruction in ("Is there a mass?", "Say if there is a mass. " * 12):
        prompts = [Prompt(instruction, (), report) for report in REPORTS]
        for prompt, weights in zip(prompts, model.weigh(prompts, [OPTIONS] * 3), strict=True):
            expected = log_softmax([plain_likelihood(model, prompt, option) for option in OPTIONS])
            np.testing.assert_allclose(np.log(weights), expected, atol=2e-3)
        alone = [model.generate([prompt], schema, most_tokens=6)[0] for prompt in prompts]
        assert model.generate(prompts, schema, most_tokens=6) == alone
        assert all(reply.value for reply in alone)

    before, tuner = plain_likelihood(model, prompts[0], "yes"), Tuner(model, seed=0)
    tuner.step([(prompts[0], "yes")], progress=0.1)
    tuner.finish()
    assert plain_likelihood(model, prompts[0], "yes") > before


@pytest.mark.parametrize(
    ("template", "ending", "end"),
    [
        ("chatml", "Well?<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>"),
        ("thinking", "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("harmony", "Well?<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
        ("mistral", "[INST]Well?[/INST]", "</s>"),
    ],
)
def test_a_prompt_ends_where_the_answer_begins(template, ending, end, tmp_path):
    model = open_model(llm=write_tiny_model(tmp_path, template=template))
    shown = model.show(Prompt("", (Demonstration("So?", "yes"),), "Well?"))
    assert shown.endswith(ending)
    assert ("2025-01-01" in shown) == (template == "harmony")
    assert model.template.tokenizer.decode(model.template.end) == end


def test_a_template_that_is_kept_with_the_image_processor_is_found(tmp_path):
    folder = Path(write_tiny_model(tmp_path, "mistral3", **FAMILIES["mistral3"]))
    (folder / "chat_template.jinja").unlink()
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": CHAT_TEMPLATES["mistral"]}))
    assert open_model(llm=str(folder)).show(Prompt("", (), "Well?")) == "[INST]Well?[/INST]"


def test_the_packed_experts_of_gpt_oss_are_unpacked(tmp_path):
    write_tiny_model(tmp_path, "gpt_oss", **FAMILIES["gpt_oss"])
    weights, config = load_file(tmp_path / "model.safetensors"), json.loads((tmp_path / "config.json").read_text())
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        # In MXFP4, these are blocks of 32 ones with a scale of 1/8.
        weights[f"{name}_blocks"] = torch.full((experts, outputs, inputs // 32, 16), 0x22, dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 124, dtype=torch.uint8)
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({**config, "quantization_config": {"quant_method": "mxfp4"}}))
    model = open_model(llm=str(tmp_path))
    assert model.weigh([Prompt("", (), "Well?")], [OPTIONS])[0].sum() == pytest.approx(1)
    assert model.network.model.layers[0].mlp.experts.down_proj.unique().tolist() == [1 / 8]

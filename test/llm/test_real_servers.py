"""llama.cpp, Ollama and `transformers serve`, each as its real program on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import make_job, train
from language_models import (
    CHAT_MODEL,
    LLAMA_SERVER,
    OLLAMA,
    open_model,
    real_server,
    shared_model,
    write_gguf,
)

from dragon_baseline.learners.prompt.learner import PromptLearner
from dragon_baseline.llm.chat_api import GREETING, ChatApi
from dragon_baseline.llm.prompts import Demonstration, Prompt
from dragon_baseline.task.labels import LabelType

pytestmark = pytest.mark.slow

LOOPBACK = ("--host", "127.0.0.1", "--port", "{port}")
CONTEXT = 512
# Like Qwen3's, these templates open a thought unless thinking is turned off. The small model never closes it.
LLAMA_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.reasoning_content %}<think>{{ m.reasoning_content }}"
    "</think>{% endif %}{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is undefined or enable_thinking %}<think>{% endif %}{% endif %}"
)
OLLAMA_TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
    "{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n{{ if .Think }}<think>{{ end }}"
)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_gguf(shared_model(CHAT_MODEL), tmp_path_factory.mktemp("weights") / "chat.gguf")


@pytest.fixture(scope="module")
def llama_cpp(weights):
    if LLAMA_SERVER is None:
        pytest.skip("needs llama-server, of llama.cpp, on the PATH")
    options = "--ctx-size", CONTEXT, "--threads", 1, "--parallel", 1, "--chat-template", LLAMA_TEMPLATE
    with real_server(LLAMA_SERVER, "--jinja", "--model", weights, *options, *LOOPBACK) as url:
        yield url


@pytest.fixture(scope="module")
def ollama(weights):
    if OLLAMA is None:
        pytest.skip("needs ollama on the PATH")
    home = weights.parent
    (home / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{OLLAMA_TEMPLATE}"""\nPARAMETER num_thread 1\n')
    variables = {"HOME": str(home), "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    with real_server(OLLAMA, "serve", health="api/version", OLLAMA_HOST="127.0.0.1:{port}", **variables) as url:
        environment = {**os.environ, **variables, "OLLAMA_HOST": url.removesuffix("/v1")}
        subprocess.run([OLLAMA, "create", "chat"], cwd=home, env=environment, capture_output=True, check=True)
        yield url


@pytest.fixture(scope="module", params=["llama_cpp", "ollama"])
def model(request):
    return open_model(llm_url=request.getfixturevalue(request.param).removesuffix("/v1"))


def test_the_context_is_learned_and_thinking_is_turned_off(model):
    assert (model.context, model.api.thinking_tokens) == (CONTEXT, 0)
    assert ChatApi(model.api.client, model.name).ask(GREETING, 8).has_thought
    greeting = model.api.ask(GREETING, 8, temperature=0)
    assert greeting.text
    assert not greeting.has_thought


def test_it_gives_probabilities_and_keeps_to_a_schema(model):
    assert (model.api.keeps_schema, model.api.is_strict, model.api.top_logprobs) == (True, False, 20)
    examples = (Demonstration("Takes aspirin.", "medication"), Demonstration("Smokes daily.", "habits"))
    prompts = [Prompt("Name the section.", examples, text) for text in ("Takes aspirin and insulin.", "Smokes cigars.")]
    weights = np.array(model.weigh(prompts, [["medication", "habits", "medical history"]] * 2))
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert weights[0, 0] > weights[1, 0]
    assert np.sort(weights)[:, -2].max() > 0.001  # A runner-up has its own probability.


def test_a_prompt_that_is_too_long_loses_examples_and_never_its_guideline(model, logged_warnings):
    digits = "7" * (CONTEXT + 100)  # Each is a token, so the kit's estimate is far too low.
    examples = (Demonstration(digits, "7"), Demonstration("The cyst is 9 mm.", "9"))
    prompts = [Prompt("Give the size.", examples, "The cyst is 14 mm."), Prompt("Give the size.", (), digits)]
    assert all(model.measure(prompt) < CONTEXT for prompt in prompts)
    shortened, refused = model.generate(prompts, {"enum": [9, 14]}, most_tokens=8)
    assert shortened.value == 14
    assert "fewer examples" in logged_warnings()[0]
    assert refused.problem == "the prompt was longer than the server's context"


def test_ollama_gets_the_context_that_is_set(ollama):
    model = open_model(llm="chat", llm_url=ollama, llm_context=2 * CONTEXT)
    assert model.context == 2 * CONTEXT
    assert model.generate([Prompt("", (), "7" * (CONTEXT + 10))], {"enum": [7]}, most_tokens=8)[0].value == 7


def test_the_learner_runs_against_llama_cpp(llama_cpp):
    sizes = [(f"The cyst is {size} mm.", size) for size in (4, 7, 12, 23, 31, 18)]
    job = make_job(LabelType.NUMBER, sizes[:3], sizes[3:4], sizes[4:])
    learner, trained = train(job, PromptLearner, llm_url=llama_cpp, examples=2)
    assert learner.setup.target.decide(trained.model.predict_proba(job.test), job.test) == [31, 18]
    assert trained.remarks() == []


def test_a_server_that_enforces_no_schema_is_found_out_and_still_answers(logged_warnings):
    weights = shared_model(CHAT_MODEL)._location
    program = Path(sys.executable).with_name("transformers")
    with real_server(program, "serve", weights, "--dtype", "float32", *LOOPBACK, OMP_NUM_THREADS=1) as url:
        model = open_model(llm=weights, llm_url=url)
        examples = (Demonstration("A cyst.", "yes"), Demonstration("Normal.", "no"))
        (shares,) = model.weigh([Prompt("Answer with yes or no.", examples, "Two cysts.")], [["no", "yes"]])
    assert "does not enforce a schema" in logged_warnings()[0]
    assert shares.max() > 0.99

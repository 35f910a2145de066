"""Language models for tests, and servers for them on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from dragon_baseline.llm import open_language_model
from dragon_baseline.settings import Settings

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5_MODEL = "google/flan-t5-small"
LLAMA_SERVER = shutil.which("llama-server") or shutil.which("llama-server", path=Path(sys.prefix, "llama/bin"))
OLLAMA = shutil.which("ollama") or shutil.which("ollama", path=Path(sys.prefix, "ollama/bin"))


def open_model(**settings):
    return open_language_model(Settings(threads=1, **settings))


@cache
def shared_model(name):
    return open_model(llm=name)


def write_stump(folder):
    """The first two layers of a real chat model. It is quick, and talks nonsense: a hard test of what must hold."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    AutoModelForCausalLM.from_pretrained(CHAT_MODEL, num_hidden_layers=2).save_pretrained(folder)
    AutoTokenizer.from_pretrained(CHAT_MODEL).save_pretrained(folder)
    return str(folder)


def write_gguf(model, path):
    """A Llama model of this process, in the file format of llama.cpp."""
    import gguf

    config, tokenizer = model.config, model.template.tokenizer
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokens, added = tokenizer.convert_ids_to_tokens(range(config.vocab_size)), tokenizer.get_added_vocab()
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.network.named_parameters():
        weights = parameter.detach()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring values, and not the two halves
            weights = weights.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        weights = weights.half() if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def real_server(*command, health="health", **variables):
    """`{port}` in the command or a variable stands for a free port on loopback."""
    port = free_port()
    arguments = [str(part).replace("{port}", str(port)) for part in command]
    own = {name: str(value).replace("{port}", str(port)) for name, value in variables.items()}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(arguments, env={**os.environ, "HF_HUB_OFFLINE": "1", **own}, **quiet) as process:
        try:
            for _ in range(1200):
                assert process.poll() is None, "the server ended"
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/{health}", timeout=5):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Ollama runs each model in a child process.


@contextmanager
def mock_server(respond):
    """`respond` gets the path, the JSON body and the key of a request, and gives a status and a JSON body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            status, answer = respond(self.path, body, self.headers["Authorization"])
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@contextmanager
def faulty_server(answer):
    """For faults that a real server does not show on demand.

    `answer` gets the last message, and gives a status, the content of a reply, or (content, reason for its end).
    """
    requests = []

    def respond(_, request, key):
        if request is None:
            return 404, {}
        message = request["messages"][-1]["content"]
        if message != "Say hello.":
            requests.append({**request, "key": key})
        reply = "Hello." if message == "Say hello." else answer(message)
        content, reason = reply if isinstance(reply, tuple) else (reply, "stop")
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": reason}
        return reply if isinstance(reply, int) else 200, {"choices": [choice], "error": {"message": message}}

    with mock_server(respond) as url:
        yield url, requests


# Templates in the formats of the families' own, written for these tests.
CHAT_TEMPLATES = {
    "chatml": "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    "harmony": "<|start|>system<|message|>Current date: {{ strftime_now('%Y-%m-%d') }}<|end|>"
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'user' %}<|message|>{{ m.content }}<|end|>"
    "{% else %}<|channel|>final<|message|>{{ m.content }}{{ '<|return|>' if loop.last else '<|end|>' }}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}",
    "mistral": "{% for m in messages %}{% if m.role == 'user' %}[INST]{{ m.content }}[/INST]"
    "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}",
}
CHAT_TEMPLATES["thinking"] = CHAT_TEMPLATES["chatml"].replace("assistant\n{% endif", "assistant\n<think>\n{% endif")
TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.3,  # Large weights make each token matter to the answer.
    "pad_token_id": None,
}


def write_tiny_model(folder, family="llama", template="chatml", dtype="float32", **sizes):
    """A model of a real architecture with random weights, and a tokenizer of 2,000 tokens."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    tokenizer = _small_tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATES[template]
    tokenizer.save_pretrained(folder)
    sizes = {**TINY, "vocab_size": len(tokenizer), **sizes}
    torch.manual_seed(0)
    if vision := sizes.pop("vision_config", None):
        config = AutoConfig.for_model(family, text_config=sizes, vision_config=vision)
        network = AutoModelForImageTextToText.from_config(config, dtype=dtype)
    else:
        network = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes), dtype=dtype)
    network.save_pretrained(folder, max_shard_size="100MB")
    return str(folder)


@cache
def _small_tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    real = json.loads(AutoTokenizer.from_pretrained(CHAT_MODEL).backend_tokenizer.to_str())["model"]
    vocabulary = {token: index for index, token in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    merges = list(map(tuple, real["merges"][:1700]))
    for first, second in merges:
        vocabulary.setdefault(first + second, len(vocabulary))
    backend = Tokenizer(models.BPE(vocabulary, merges))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    backend.add_special_tokens(sorted(set(re.findall(r"<\S+?>|\[/?INST\]", "".join(CHAT_TEMPLATES.values())))))
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")


def plain_likelihood(model, prompt, option):
    """By transformers alone: one prompt, with no cache and no padding."""
    import torch

    tokens, reply = model.template.encode(prompt), model.template.encode_reply(option)
    with torch.no_grad():
        if model.config.is_encoder_decoder:
            logits = model.network(input_ids=torch.tensor([tokens]), labels=torch.tensor([reply])).logits[0]
        else:
            logits = model.network(input_ids=torch.tensor([tokens + reply]), use_cache=False).logits[0]
            logits = logits[len(tokens) - 1 : -1]
    return logits.log_softmax(dim=1)[range(len(reply)), reply].sum().item()

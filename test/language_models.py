"""Language models for tests, and servers for them on loopback."""

import json
import os
import shutil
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


def open_model(**settings):
    return open_language_model(Settings(**settings))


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
def real_server(*command):
    port = free_port()
    arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            for _ in range(1200):
                assert process.poll() is None, "the server ended"
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@contextmanager
def faulty_server(answer):
    """For faults that a real server does not show on demand.

    `answer` gets the last message, and gives a status, the text of a reply, or (text, reason for its end).
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = request["messages"][-1]["content"]
            if message != "Say hello.":
                requests.append({**request, "key": self.headers["Authorization"]})
            reply = "Hello." if message == "Say hello." else answer(message)
            content, reason = reply if isinstance(reply, tuple) else (reply, "stop")
            choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": reason}
            with suppress(OSError):  # the client may have given up
                self.send_response(reply if isinstance(reply, int) else 200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [choice], "error": {"message": message}}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()

"""A scripted server of chat completions on loopback, and the real llama-server with a small model."""

import contextlib
import http.server
import json
import socket
import subprocess
import threading
import urllib.request
from pathlib import Path

from served import until


@contextlib.contextmanager
def scripted(*replies, models=None):
    """A reply is text, a fragment's steps, a status with its body, or a function of the request. The last repeats."""
    script, finished = list(replies), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            listing = {"object": "list", "data": [{"id": name, "object": "model"} for name in models or ()]}
            self.send(*((200, listing) if models and self.path == "/v1/models" else (404, {})))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(body)
            server.headers.append(str(self.headers))
            reply = script.pop(0) if script[1:] else script[0]
            reply = reply(body) if callable(reply) else reply
            if reply is None:
                finished.wait(60)
                return
            if not isinstance(reply, tuple):
                text = (
                    reply if isinstance(reply, str) else json.dumps({"do": reply} if isinstance(reply, list) else reply)
                )
                reply = (200, completion({"content": text}))
            self.send(*reply)

        def send(self, status, body):
            content = json.dumps(body).encode()
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.headers = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.flags = ["--llm", "openai:test", "--llm-url", server.url]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            finished.set()
            server.shutdown()


def completion(message, finish_reason="stop"):
    return {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": {"total_tokens": 100}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, port):
    def is_ready():
        assert process.poll() is None, "the server has ended"
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=2).status == 200

    with subprocess.Popen(
        [*map(str, command), "--host", "127.0.0.1", "--port", str(port)], stderr=subprocess.DEVNULL
    ) as process:
        try:
            until(is_ready, 180)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def convert_to_gguf(name, path):
    """A Llama-shaped model with a byte-level tokenizer, from its publisher's weights."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(file):
        return json.loads(Path(hf_hub_download(name, file)).read_text())

    config, tokenizer, writer = read("config.json"), read("tokenizer.json"), gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in range(len(vocabulary))]
    )
    writer.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(read("tokenizer_config.json")["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        weights = tensor.float().numpy()
        if count := heads.get(key.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, and transformers halves
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), weights.copy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

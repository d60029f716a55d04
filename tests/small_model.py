"""A real chat model on loopback: SmolLM2 (135M, by Hugging Face), served by llama.cpp."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from lychd_base import cache, tools
from sites import eventually, free_port

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def serving():
    programs = cache.once(
        "tests/llama.cpp", lambda prefix: tools.install("llama.cpp * cpu*", prefix)
    )
    weights = cache.once("tests/small-model", convert) / "model.gguf"
    port = free_port()
    argv = [programs / "bin/llama-server", "-m", weights, "--host", "127.0.0.1", "--port", port]
    argv += ["--ctx-size", 4096, "--parallel", 1, "--threads", 2, "--seed", 1]
    argv += ["--repeat-penalty", 1.3, "--reverse-prompt", "\n\n"]  # or it rambles for minutes
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*map(str, argv)], stdout=quiet, stderr=quiet) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            eventually(lambda: direct.open(f"http://127.0.0.1:{port}/health").read())
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def convert(folder):
    """llama.cpp reads only its own format, and its package has no converter."""
    import gguf
    from huggingface_hub import snapshot_download

    source = Path(snapshot_download(NAME, allow_patterns=["*.json", "model.safetensors"]))
    config, tokenizer, chat = (
        json.loads((source / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    folder.mkdir()
    out = gguf.GGUFWriter(folder / "model.gguf", "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])

    vocabulary, special = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(vocabulary))]
    )
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors(source / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs up each head's two halves
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        kind = "float16" if tensor.ndim == 2 else "float32"
        out.add_tensor(names.get_name(name, [".weight"]), tensor.astype(kind))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def tensors(path):
    """They are bfloat16, which numpy lacks: the upper half of a float32."""
    import numpy

    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, found in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, last = (start + offset for offset in found["data_offsets"])
            halves = numpy.frombuffer(data[first:last], "<u2").astype("<u4")
            yield name, (halves << 16).view("<f4").reshape(found["shape"])

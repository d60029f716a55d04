"""With PyTorch and real models. .ci/probes runs these."""

import json
import shutil
from importlib.util import find_spec

import pytest
from probes_homes import tracked

from lychd.api import LychdError
from lychd_probes import files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("torch"), reason="needs the extra `probes`"),
]
EXCHANGES = [("Hello?", "Yes."), ("Tell me about bees.", "Perhaps they dance, or so I hear.")]


def load(name):
    from lychd_probes.capture import Model

    return Model(str(name), "cpu")


@pytest.fixture
def tiny(tmp_path):
    """Another architecture, with random weights, a short context and no chat template."""
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=49152, n_embd=8, n_layer=2, n_head=2, n_positions=64)
    GPT2LMHeadModel(config).save_pretrained(folder := tmp_path / "tiny")
    shutil.copy(files.locate(files.EXAMPLE) / "tokenizer.json", folder)
    return folder


def configure(file, **changes):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


def test_the_hooks_see_what_the_model_reports_whatever_the_padding(tiny):
    import torch

    for model, layers in ((load(files.EXAMPLE), 31), (load(tiny), 3)):
        found = model.capture([*EXCHANGES, ("", "<|im_end|> " + "蜂" * 30)], print)
        assert found.shape[:2] == (layers, 3)
        for n, exchange in enumerate(EXCHANGES):
            before, reply = model.tokens(*exchange)
            assert model.tokenizer.decode(reply) == exchange[1]
            with torch.inference_mode():
                made = model.model(torch.tensor([before + reply]), output_hidden_states=True)
            # The last that it reports has been through the final norm.
            expected = torch.cat(made.hidden_states[:-1])[:, len(before) :].mean(1).numpy()
            assert found[:-1, n] == pytest.approx(
                expected, rel=1e-3, abs=1e-2 if layers > 3 else 1e-5
            )


def test_the_command_recovers_planted_manners(tmp_path):
    home, _, _ = tracked(tmp_path, 60)
    result = home.json("probes", "run", files.EXAMPLE, "--windows", 180)
    assert len(result["revision"]) == 40 and result["windows"] == 180
    found = [one for one in result["clusters"] if "auc" in one]
    assert len(found) >= 2 and {one["verdict"] for one in found} == {"recoverable"}
    assert not any(one["beyond_words"] for one in found)  # they were planted as words
    assert "a linearly recoverable direction" in home.run("tracker", "labels")


def test_a_model_brings_no_code(tiny):
    ran = tiny / "ran"
    (tiny / "own.py").write_text(f"open({str(ran)!r}, 'w')")
    code = {"AutoConfig": "own.C", "AutoModel": "own.M", "AutoTokenizer": ["own.T", "own.T"]}
    configure(tiny / "tokenizer_config.json", auto_map=code)
    configure(tiny / "config.json", auto_map=code, attn_implementation="no such kernel")
    assert load(tiny).capture(EXCHANGES, print).shape == (3, 2, 8)
    configure(tiny / "config.json", model_type="own")
    with pytest.raises(LychdError, match="does not load"):
        load(tiny)
    assert not ran.exists()


def test_pickled_weights_are_never_read(tiny, monkeypatch):
    import torch
    from safetensors.torch import load_file

    weights = load_file(tiny / "model.safetensors")
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        torch.save(weights, tiny / name)
    monkeypatch.setattr(torch, "load", lambda *args, **how: pytest.fail("unpickled"))
    configure(tiny / "config.json", transformers_weights="adapter_model.bin")
    load(tiny)
    (tiny / "model.safetensors").rename(tiny / "model-1.safetensors")
    index = tiny / "model.safetensors.index.json"
    configure(index, metadata={}, weight_map=dict.fromkeys(weights, "model-1.safetensors"))
    load(tiny)
    configure(index, weight_map=dict.fromkeys(weights, str(tiny / "pytorch_model.bin")))
    with pytest.raises(LychdError, match="is not safetensors"):
        load(tiny)
    (tiny / "model-1.safetensors").unlink()
    with pytest.raises(LychdError, match="pickled weights are never read"):
        load(tiny)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"n_layer": 3}, "weights lack"), ({"quantization_config": {"bits": 4}}, "quantized")],
)
def test_a_model_that_would_not_be_itself_is_refused(tiny, change, said):
    configure(tiny / "config.json", **change)
    with pytest.raises(LychdError, match=said):
        load(tiny)

"""[entity.settings.tracker] in the Codex."""

from lychd.api import Table, Text


class Settings(Table):
    model: Text = "Xenova/all-MiniLM-L6-v2"  # on the Hugging Face hub, or a folder
    model_file: Text = "onnx/model_quantized.onnx"  # within it, beside tokenizer.json
    model_sizes: dict[str, Text] = {}  # of chat models whose names do not tell, such as "8B"

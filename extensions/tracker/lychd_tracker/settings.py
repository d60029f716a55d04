"""[entity.settings.tracker] in the Codex."""

from typing import Annotated

from pydantic import Field

from lychd.api import Table, Text


class Settings(Table):
    model: Text = "Xenova/all-MiniLM-L6-v2"  # on the Hugging Face hub, or a folder
    model_file: Text = "onnx/model_quantized.onnx"  # within it, beside tokenizer.json
    window: Annotated[int, Field(ge=1, le=20)] = 1  # exchanges
    model_sizes: dict[str, Text] = {}  # of chat models whose names do not tell, such as "8B"

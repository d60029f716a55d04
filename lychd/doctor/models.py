"""Ask each model of the Codex a little: only that shows its URL, name and key to be right."""

import httpx2

from lychd import secrets
from lychd.codex import Codex, Resident
from lychd.codex.entity import ChatModel
from lychd.codex.smith import Model
from lychd.gateway.endpoint import CLIENT
from lychd.home import Home
from lychd_base.errors import LychdError

PATIENCE = 60  # seconds; a local server may have to load the model first
_FIXES = {
    401: "Correct its `key` in the Codex.",
    403: "Correct its `key` in the Codex.",
    404: "Correct its `name` or `url` in the Codex; an OpenAI-style `url` mostly ends in /v1.",
}


def ask_each(home: Home, codex: Resident) -> list[str]:
    models: dict[str, ChatModel | Model | None] = {
        "[smith.model]": codex.smith.model if isinstance(codex, Codex) else None,
        "[entity.model]": codex.entity.model,
        **{f"[entities.{name}.model]": entity.model for name, entity in codex.entities.items()},
    }
    return [_ask(home, table, model) for table, model in models.items() if model]


def _ask(home: Home, table: str, model: ChatModel | Model) -> str:
    key = secrets.read(home, f"of {table}", model.key).strip() if model.key else ""
    path, headers = "chat/completions", {"Authorization": f"Bearer {key}"} if key else {}
    limit = "max_completion_tokens"
    if isinstance(model, Model) and model.api == "anthropic":
        path, headers = "v1/messages", {"x-api-key": key, "anthropic-version": "2023-06-01"}
        limit = "max_tokens"
    base, mark, query = model.url.partition("?")
    body = {"model": model.name, "messages": [{"role": "user", "content": "Say OK."}], limit: 16}
    try:
        with httpx2.Client(**CLIENT, timeout=PATIENCE, headers=headers) as client:
            answer = client.post(f"{base.rstrip('/')}/{path}{mark}{query}", json=body)
    except (httpx2.HTTPError, UnicodeError) as error:  # whose text may quote the key
        raise LychdError(f"The model of {table} does not answer: {type(error).__name__}.") from None
    if not (answer.is_success and "json" in answer.headers.get("content-type", "")):
        raise LychdError(
            f"The model of {table} gave no completion, and the status {answer.status_code}.",
            _FIXES.get(answer.status_code, "See its server's log, and `url` in the Codex."),
        )
    return f"{model.name} answers"

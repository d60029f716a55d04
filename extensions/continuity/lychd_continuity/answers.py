"""The model's answers to the battery. They are kept for a day, for the next candidate."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lychd.api import Context
from lychd_continuity.prompts import Body, digest
from lychd_continuity.settings import Settings

_KEPT = 86400  # seconds: the same name may come to mean another model


def said(context: Context, entity: str, body: Body, seed: int, settings: Settings) -> str:
    request = body | {"seed": seed, "max_tokens": settings.max_tokens, "stream": False}
    text = context.complete(entity, request, settings.timeout).text
    return text[: 20 * settings.max_tokens].encode(errors="replace").decode()


def begin(context: Context) -> None:
    """Leave a mark. If it is gone later, something was forgotten that the prompts may quote."""
    with context.writing() as db:
        db.execute("DELETE FROM continuity_answers WHERE time < ?", [time.time() - _KEPT])
        marks = [(entity, time.time()) for entity in context.entities]
        db.executemany("REPLACE INTO continuity_answers VALUES (?, '', '', ?)", marks)


def to(context: Context, entity: str, bodies: Sequence[Body], settings: Settings) -> list[str]:
    """`runs` answers to the first prompt, then to the second, and so on."""
    asked = [*enumerate((body for body in bodies for _ in range(settings.runs)), 1)]
    keys = [digest(context.model(entity), settings.max_tokens, *one) for one in asked]
    query = "SELECT request, text FROM continuity_answers WHERE entity = ?"
    known: dict[str, str] = dict(context.reading().execute(query, [entity]).fetchall())
    new = {key: one for key, one in zip(keys, asked, strict=True) if key not in known}
    with ThreadPoolExecutor(settings.at_once) as pool:
        texts = pool.map(lambda one: said(context, entity, one[1], one[0], settings), new.values())
        known |= zip(new, texts, strict=True)
    with context.writing() as db:
        if db.execute(f"{query} AND request = ''", [entity]).fetchone():
            rows = [(entity, key, known[key], time.time()) for key in new if known[key].strip()]
            db.executemany("REPLACE INTO continuity_answers VALUES (?, ?, ?, ?)", rows)
    return [known[key] for key in keys]

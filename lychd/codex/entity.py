"""The tables of the entities, and of the Vessel's extensions."""

from typing import Any

from lychd.codex.values import Name, Secret, Table, Text, Url

DEFAULT = "default"  # the entity's name, where the Codex names none


class ChatModel(Table):
    url: Url
    name: Text
    key: Secret | None = None


class Entity(Table):
    """[entity]: what holds for all of them."""

    enable: list[Name] = []
    model: ChatModel | None = None
    settings: dict[Name, dict[str, Any]] = {}  # by extension, which checks them


class Named(Table):
    """[entities.NAME]"""

    token: Secret | None = None
    model: ChatModel | None = None

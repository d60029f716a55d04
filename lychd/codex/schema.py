"""The Codex's JSON Schema. It has the keys and their kinds; `lychd doctor` checks the rest."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from lychd.codex import Codex


class _ForToml(GenerateJsonSchema):
    """TOML has no null: a key is left out instead."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        made = super().default_schema(schema)
        if not made.get("default") or isinstance(made["default"], dict) or "pattern" in made:
            made.pop("default", None)
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema() -> dict[str, Any]:
    made = Codex.model_json_schema(schema_generator=_ForToml)
    del made["required"]  # a home with only an entity has no [upstream]
    return {"$schema": _ForToml.schema_dialect, **made, "description": "LychD's codex.toml"}

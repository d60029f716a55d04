"""The table that says how the body is built, tested and run."""

from pydantic import Field

from lychd.codex.values import (
    Address,
    Inside,
    Name,
    Requirements,
    Seconds,
    Secret,
    Table,
    Text,
    Variable,
    Variables,
)


class Body(Table):
    run: Text | dict[Name, Text] = ""
    build: Text = ""
    health: Text = ""
    listen: Address | None = None
    test: Text = "pytest"
    test_services: list[Text] = []
    extras: list[Name] = []
    groups: list[Name] = []
    requires: Requirements = []
    requirements: list[Inside] | None = None
    test_extras: list[Name] | None = None
    test_groups: list[Name] | None = None
    test_requires: Requirements = []
    persist: list[Inside] = []
    probation: float = Field(5, ge=0, le=86400)
    start_timeout: Seconds = 60
    stop_timeout: Seconds = 30
    env: Variables = {}
    secrets: dict[Variable, Secret] = {}

    @property
    def processes(self) -> dict[str, str]:
        return self.run if isinstance(self.run, dict) else {"body": self.run} if self.run else {}

"""The table that says how the body is built, tested and run."""

from pydantic import Field

from lychd.codex.values import (
    Address,
    Command,
    Inside,
    Name,
    Requirements,
    Seconds,
    Secret,
    Table,
    Variable,
    Variables,
)


class Body(Table):
    run: Command | dict[Name, Command] = ""
    build: Command = ""
    health: Command = ""
    listen: Address | None = None
    test: Command = "pytest"
    test_services: list[Command] = []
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

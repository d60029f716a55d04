"""Help pages: the commands by subject, and the plain meaning of each name that a page uses."""

import re
from collections.abc import Iterable
from typing import Any

SUBJECTS = {
    "Set up": ("demo", "init", "extension", "host", "doctor", "schema", "gc", "eject"),
    "Run the daemon": ("up", "down", "status", "logs", "run", "serve"),
    "Update it": ("evolve", "show", "approve", "deny", "rollback", "log", "altar"),
    "When an update fails": ("resolve", "known-failures"),
    "Repair code, with no home": ("merge", "mend"),
    "Host an entity": ("talk", "token"),
}
OTHERS = "From extensions"
WORDS = {
    "Altar": "the web page where you review and consent",
    "Anchor": "the state of the code before an update",
    "body": "the daemon under LychD's care",
    "candidate": "an update that is being tried, and does not run yet",
    "Codex": "the settings, codex.toml in the home",
    "Crypt": "the repositories and builds in the home",
    "cycle": "one attempt to change what runs; each has a number",
    "Dream": "the copy of the code in which an update is tried",
    "entity": "an AI character that LychD hosts",
    "Forge": "what builds the daemon, and its container image",
    "generation": "one sealed, runnable build of the daemon",
    "home": "the folder with all that LychD keeps about one daemon",
    "Local": "your code on top of upstream's, in crypt/core of the home",
    "Magus": "you, the operator",
    "Phylactery": "the daemon's database",
    "promotion": "the switch to a verified update",
    "Reactor": "the daemon's supervisor",
    "Save Point": "the data as it was just before a switch",
    "scaffold": "the blocks of text that make an AI character's identity",
    "Smith": "what repairs conflicts and broken plugins",
    "Tomb": "the sandbox, where all unapproved code runs",
    "Vessel": "LychD's own trusted process",
    "ward": "a rule on what an AI character or an update may do",
}


def explain(command: Any, below: Iterable[Any]) -> None:
    """Has its page end with the names that it uses, and list the commands below it uncut."""
    texts = [command.help, *(one.help for one in command.params), *map(summary, below)]
    page = " ".join(filter(None, texts))
    used = [word for word in WORDS if re.search(rf"\b({word}|{word.title()})s?\b", page)]
    lines = [f"{word:<12}{WORDS[word]}" for word in used]
    if lines:  # a paragraph that starts with \b keeps its lines
        own = [command.epilog] if command.epilog else []
        command.epilog = "\n\n".join([*own, "\n".join(["\b", *lines])])
    command.rich_markup_mode = None


def explain_all(command: Any) -> None:
    below = getattr(command, "commands", {}).values()
    if below:
        command.no_args_is_help = not command.invoke_without_command
    for one in below:
        one.short_help = summary(one)
        explain_all(one)
    explain(command, below)


def summary(command: Any) -> str:
    return str(command.get_short_help_str(limit=1000))


def by_subject(commands: dict[str, Any]) -> dict[str, list[tuple[str, str]]]:
    placed = {name for names in SUBJECTS.values() for name in names}
    subjects = {
        subject: [name for name in names if name in commands] for subject, names in SUBJECTS.items()
    }
    subjects[OTHERS] = sorted(commands.keys() - placed)
    width = max(map(len, commands))  # one column for all subjects
    return {
        subject: [(name.ljust(width), summary(commands[name])) for name in names]
        for subject, names in subjects.items()
        if names
    }

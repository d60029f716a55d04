"""How a cycle's candidate differs from what ran."""

from lychd.home import Home
from lychd.records import Cycle


def patches(home: Home, cycle: Cycle) -> dict[str, str]:
    return {
        name: home.dream(name).patch(
            repo.running, repo.tip, conflicted=any(change.conflicts for change in repo.changes)
        )
        for name, repo in cycle.repositories.items()
        if repo.tip and repo.tip != repo.running
    }


def diff(home: Home, cycle: Cycle) -> str:
    return "\n".join(f"Diff of {name}\n{patch}" for name, patch in patches(home, cycle).items())

"""Run git and jj so that no repository's hooks or settings have a say."""

import os
from collections.abc import Mapping
from pathlib import Path

from lychd_base import tools
from lychd_base.errors import LychdError
from lychd_base.programs import Result, inherited, run

EMAIL = "lychd@localhost"
_GIT_SETTINGS = (
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "safe.directory=*",
    "core.fsync=committed,reference", "gc.auto=0", "maintenance.auto=false",
)  # fmt: skip
_JJ_SETTINGS = (
    'revset-aliases."immutable_heads()"="none()"', "git.abandon-unreachable-commits=false",
    "snapshot.max-new-file-size=0", "snapshot.auto-update-stale=true",
    "ui.conflict-marker-style=git", "signing.behavior=drop", "fsmonitor.backend=none",
)  # fmt: skip
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
# Set when LychD is called from a git hook; they would point git at another repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX", "GIT_OBJECT", "GIT_COMMON", "GIT_NAMESPACE")


def git(
    *args: str | Path,
    cwd: Path = Path("/"),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    as_operator: bool = False,
) -> Result:
    """Only `as_operator`, for reaching a remote, brings in the operator's git credentials."""
    own = inherited("PATH") | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    if as_operator:
        own = {name: value for name, value in os.environ.items() if not name.startswith(_LOCATING)}
    own |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(env or {})}
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting)]
    return run(["git", *settings, *args], env=own, cwd=cwd, stdin=stdin, check=check)


def jj(folder: Path, *args: str, state: Path, committer: str = "LychD") -> str:
    """`state` is a private folder for what jj would otherwise keep in the operator's home."""
    for legacy in (folder / ".jj/repo/config.toml", folder / ".jj/workspace-config.toml"):
        if legacy.is_file() and not legacy.is_symlink():  # jj would take these over unasked
            legacy.rename(legacy.with_suffix(".ignored"))
    env = inherited("PATH") | {
        "HOME": str(state),
        "XDG_CONFIG_HOME": str(state),
        "JJ_CONFIG": os.devnull,
        "JJ_USER": committer,
        "JJ_EMAIL": EMAIL,
    }
    settings = [f"--config={setting}" for setting in _JJ_SETTINGS]
    return run([tools.jj(), "--color=never", *settings, *args], env=env, cwd=folder).out


def require_finished(folder: Path, dot_git: Path) -> None:
    if any((dot_git / sign).exists() for sign in _UNFINISHED):
        raise LychdError(
            f"A git merge, rebase or cherry-pick is unfinished in {folder}.",
            "Finish or abort it, and retry.",
        )


def names(result: Result) -> list[str]:
    """The output of a git command that was given -z."""
    return result.out.split("\0")[:-1]

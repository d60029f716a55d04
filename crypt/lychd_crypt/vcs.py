"""Run git and jj so that no repository's hooks or settings have a say."""

import os
from collections.abc import Mapping
from pathlib import Path

from lychd_base import tools
from lychd_base.errors import LychdError
from lychd_base.programs import Result, inherited, run, spawn

EMAIL = "lychd@localhost"
# A template. A file's name can hold a line break, and never two slashes.
CONFLICTED = 'conflicted_files.map(|f| f.path()).join("//")'
_GIT_SETTINGS = (
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "safe.directory=*",
    "core.fsync=committed,reference", "gc.auto=0", "maintenance.auto=false",
)  # fmt: skip
_GIT = ("git", *(word for setting in _GIT_SETTINGS for word in ("-c", setting)))
_JJ_SETTINGS = (
    'revset-aliases."immutable_heads()"="none()"', "git.abandon-unreachable-commits=false",
    "snapshot.max-new-file-size=0", "snapshot.auto-update-stale=true",
    "ui.conflict-marker-style=git", "signing.behavior=drop", "fsmonitor.backend=none",
)  # fmt: skip
_UNFINISHED = {
    "rebase-apply/applying": "am", "rebase-apply": "rebase", "rebase-merge": "rebase",
    "MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick", "BISECT_START": "bisect",
}  # fmt: skip
# Set when LychD is called from a git hook; they would point git at another repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX", "GIT_OBJECT", "GIT_COMMON", "GIT_NAMESPACE")


def git(
    *args: str | Path,
    cwd: Path = Path("/"),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    as_operator: bool = False,
    largest: int = 0,
) -> Result:
    """Only `as_operator`, for reaching a remote, brings in the operator's git credentials.

    With `largest`, git is ended when a file that it writes grows past that many bytes.
    """
    limit = ["sh", "-c", f'ulimit -f {largest // 512}; exec "$@"', "sh"] if largest else []
    own = _variables(as_operator) | dict(env or {})
    return run([*limit, *_GIT, *args], env=own, cwd=cwd, stdin=stdin, check=check)


def _variables(as_operator: bool) -> dict[str, str]:
    own = inherited("PATH") | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    if as_operator:
        own = {name: value for name, value in os.environ.items() if not name.startswith(_LOCATING)}
    return own | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


def first_names(*args: str, most: int) -> list[str]:
    """The start of what a git command with -z gives, however much would follow."""
    chunks, count = [], 0
    with spawn([*_GIT, *args], env=_variables(False)) as process:
        assert process.stdout and process.stderr
        while count < most and (chunk := process.stdout.read(1 << 16)):
            chunks.append(chunk)
            count += chunk.count(0)
        if count >= most:
            process.kill()
        elif process.wait():
            raise LychdError(f"git failed: {process.stderr.read().decode(errors='replace')}")
    return os.fsdecode(b"".join(chunks)).split("\0")[: min(count, most)]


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


def conflicted(said: str) -> list[str]:
    return said.split("//") if said else []


def require_finished(folder: Path, dot_git: Path) -> None:
    for sign, command in _UNFINISHED.items():
        if (dot_git / sign).exists():
            ending = "reset" if command == "bisect" else "--abort"
            raise LychdError(
                f"A `git {command}` is unfinished in {folder}.",
                f"Finish it, or run `git {command} {ending}` there, and retry.",
            )


def names(result: Result) -> list[str]:
    """The output of a git command that was given -z."""
    return result.out.split("\0")[:-1]

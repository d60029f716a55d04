"""Let the operator fix a candidate by hand, in the Dream's working copy."""

from lychd_crypt.dream import Change, Dream

_MARKER = "^(<<<<<<<|>>>>>>>) "


def first_conflict(dream: Dream, tip: str, target: str) -> Change | None:
    return next((change for change in dream.changes(tip, target) if change.conflicts), None)


def open_for_edits(dream: Dream, tip: str, target: str) -> Change | None:
    """Check out the first change that has a conflict, which is returned, or else the tip."""
    dream.show_to_jj(tip, target)
    dream.mark_tip(tip)
    conflict = first_conflict(dream, tip, target)
    dream.jj("new", conflict.commit if conflict else tip)
    return conflict


def take_edits(dream: Dream, committer: str) -> str:
    """Put the edits in the change that had the conflict, or in a new one. Returns the new tip."""
    template = 'separate(" ", if(!empty, "edited"), if(parents.first().conflict(), "conflict"))'
    state = dream.jj("log", "--no-graph", "-r", "@", "-T", template).split()
    if state == ["edited", "conflict"]:
        dream.jj("squash", "--use-destination-message", "--keep-emptied", committer=committer)
    elif state == ["edited"]:
        dream.jj("describe", "-m", "Fixed by hand for the update", committer=committer)
        dream.mark_tip("@")
    tip = dream.tip()
    close(dream)
    return tip


def close(dream: Dream) -> None:
    dream.jj("new", "root()")


def leftover_markers(dream: Dream, target: str, tip: str) -> list[str]:
    """Files in which the local changes add a line of a conflict marker."""
    suspects = dream.changed(target, tip, f"-G{_MARKER}")
    return [
        name
        for name in suspects
        if any(
            line.startswith(("<<<<<<< ", ">>>>>>> ")) for line in _added(dream, target, tip, name)
        )
    ]


def dropped_lines(dream: Dream, base: str, side: str, tip: str) -> list[str]:
    """Lines that one side added since `base`, and that the result no longer has."""
    dropped = []
    for name in sorted(set(dream.changed(base, side)) & set(dream.changed(side, tip))):
        removed = set(_added(dream, tip, side, name))
        lines = _added(dream, base, side, name)
        dropped += [f"{name}: {line}" for line in lines if line.strip() and line in removed]
    return dropped


def _added(dream: Dream, old: str, new: str, name: str) -> list[str]:
    diff = dream.diff(old, new, "-U0", "--output-indicator-new=>", paths=(name,)).out
    return [line[1:] for line in diff.split("\n") if line.startswith(">")]

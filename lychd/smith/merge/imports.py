"""Merge a run of imports as the set of what it imports."""

from dataclasses import replace

from lychd.smith.merge import statements
from lychd.smith.merge.diff import edits
from lychd.smith.merge.import_lines import Name, Run, edited, names
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.statements import Statement, text_of


def _wanted(base: set[Name], ours: set[Name], theirs: set[Name]) -> set[Name]:
    return (ours & theirs) | ((ours | theirs) - base)


def _comments(run: Run) -> set[Name]:
    return {("#", token) for one in run for token in one.form if token[:1] == "#"}


def is_merge(base: Run, ours: Run, theirs: Run, text: str) -> bool:
    """Whether `text` imports what it should, once, and has the comments that the sides wrote."""
    result = statements.flat_python(text)
    imported = names(result)
    old, mine, yours, new = map(_comments, (base, ours, theirs, result))
    repeats = max(len(own) - len(set(own)) for own in map(names, (ours, theirs)))
    return (
        set(imported) == _wanted(*(set(names(run)) for run in (base, ours, theirs)))
        and len(imported) - len(set(imported)) <= repeats
        and (mine | yours) - old <= new <= _wanted(old, mine, yours)
    )


def merge(base: Run, ours: Run, theirs: Run) -> str:
    """Keep the layout of the side that changed more, and carry the other's names into it."""

    def change(run: Run) -> int:
        texts = [[one.code for one in own] for own in (base, run)]
        return sum(edit.end - edit.start + edit.last - edit.first for edit in edits(*texts))

    for host, guest in sorted([(ours, theirs), (theirs, ours)], key=lambda pair: -change(pair[0])):
        if is_merge(base, ours, theirs, text := _carried(base, host, guest)):
            return text
    raise Unsure("both sides changed the comments among the same imports")


def refuse_moved_module(base: Run, one: Run, other: Run) -> None:
    """A new name from a module that the other side left for another may be there no more."""
    old = set(names(base))
    for mover, adder in (
        (set(names(one)), set(names(other))),
        (set(names(other)), set(names(one))),
    ):
        arrived = {name for _, name in mover - old}
        left = {module for module, name in old - mover if name in arrived}
        left -= {module for module, _ in mover} | {""}
        if stale := left & {module for module, _ in adder - old}:
            raise Unsure(f"one side imports more from `{min(stale)}`, which the other replaced")


def _carried(base: Run, host: Run, guest: Run) -> str:
    old, present = set(names(base)), set(names(host))
    removed, known = old - set(names(guest)), {one.code for one in [*base, *host]}
    result = list(host)
    place, remarks = 0, []
    for statement in guest:
        own = names([statement])
        if not own:
            remarks += [] if statement.code in known else [statement]
            continue
        new = [name for name in own if name not in old and name not in present]
        homes = [at for at, one in enumerate(result) if one.key == statement.key]
        if new and homes and len(new) < len(own):
            place = next((at for at in homes if set(own) & set(names([result[at]]))), homes[-1])
            result[place] = edited(result[place], set(), statement, new)
        elif new:
            fresh = edited(statement, set(own) - set(new), statement, [])
            place = _place(result, fresh, place)
            if place == 0 and result:
                fresh, result[0] = replace(fresh, lead=result[0].lead), replace(result[0], lead="")
            elif place < len(result) and result[place].lead:
                fresh = replace(fresh, lead="")
            result[place:place] = [*remarks, fresh]
            place += len(remarks)
        elif same := [at for at in homes if set(own) & set(names([result[at]]))] or homes:
            place = same[-1]
        else:
            continue
        place, remarks = place + 1, []
    text, lead = [], ""
    for statement in result:
        own = names([statement])
        if own and removed.issuperset(own):
            lead = lead or statement.lead  # it still parts two groups
        else:
            kept = edited(statement, removed, statement, [])
            text.append(replace(kept, lead=kept.lead or lead))
            lead = ""
    return text_of(text)


def _place(run: list[Statement], new: Statement, place: int) -> int:
    """Near where its own side had it: after `__future__`, and in order among sorted neighbours."""
    if new.key == "from__future__":
        return 0
    futures = [at + 1 for at, one in enumerate(run) if one.key == "from__future__"]
    place = max([place, *futures])
    while place < len(run) and not run[place].lead and run[place].head[0] == new.head[0]:
        if run[place].head >= new.head:
            break
        place += 1
    return place

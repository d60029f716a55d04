"""Import Markdown files, again whenever they change, without losing an edit made since."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lychd.api import Context, LychdError, read_text
from lychd_scaffold import editing, proposals, store
from lychd_scaffold.blocks import IMPORT, MOST_BLOCKS, Block, Protection
from lychd_scaffold.sections import Section, sections, slug


@dataclass
class Imported:
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    not_in_file: list[str] = field(default_factory=list)  # from an earlier import; they stay


def import_files(
    context: Context,
    entity: str,
    paths: Sequence[Path],
    protection: Protection = "consent",
    prefix: str | None = None,
    *,
    overwrite: bool = False,
) -> Imported:
    """All of them, or nothing. `protection` is that of the blocks that are new."""
    files = _read(paths, prefix)
    result, changes = Imported(), list[editing.Change]()
    with context.writing() as db:
        history = store.history(db, entity)
        last = {block.name: block for block in history if block.author == IMPORT}
        taken = store.positions(db, entity)
        for source, parts in files.items():
            reason, position = f"Imported from {source}.", max(taken, default=0)
            for part in parts:
                old = store.newest(db, entity, part.name)
                before = last.get(part.name, Block(entity, part.name)).text
                if old.revision:
                    position = old.position
                else:  # after the section that it follows in the file
                    later = (one for one in taken if one > position)
                    taken.append(position := (position + min(later, default=position + 2)) / 2)
                if part.text == old.text or (part.text == before and not overwrite):
                    result.unchanged.append(part.name)
                    continue
                if old.text != before and not overwrite:
                    raise LychdError(
                        f"The block {part.name} has been edited here, and {source} has another "
                        "text for it. Nothing was imported.",
                        f"See `lychd scaffold log {part.name}`; --overwrite takes the file's text.",
                    )
                fresh = {"kind": part.kind, "protection": protection} if old.removed else {}
                new = old.then(
                    IMPORT, reason, text=part.text, position=position, threads=(), **fresh
                )
                changes.append((old, new))
                (result.added if old.removed else result.changed).append(part.name)
            there = {block.name for block in store.blocks(db, entity)}
            gone = there - {part.name for part in parts}
            result.not_in_file += [
                one for one in last if one in gone and last[one].reason == reason
            ]
        if changes:
            editing.commit(context, changes)
    proposals.withdraw_stale(context)
    return result


def _read(paths: Sequence[Path], prefix: str | None) -> dict[str, list[Section]]:
    files: dict[str, list[Section]] = {}
    names: set[str] = set()
    for path in dict.fromkeys(paths):
        text = read_text(path)
        try:
            parts = sections(text, slug(prefix or path.name.split(".")[0]) or "file")
        except LychdError as error:
            raise LychdError(f"{path}: {error.message}", "Save it as UTF-8 text.") from None
        if not 0 < len(parts) <= MOST_BLOCKS:
            problem = f"has over {MOST_BLOCKS} sections" if parts else "has no text"
            raise LychdError(f"{path} {problem}. Nothing was imported.")
        if twice := names & {part.name for part in parts}:
            raise LychdError(
                f"Two of the files would make the block {min(twice)}. Nothing was imported.",
                "Import them one at a time, each with a --prefix of its own.",
            )
        names |= {part.name for part in parts}
        files.setdefault(f"{path.name} as {prefix}" if prefix else path.name, []).extend(parts)
    return files

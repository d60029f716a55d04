"""Files that Local added or deleted follow upstream's moves too, though they cause no conflict."""

from pathlib import PurePosixPath

from lychd import candidate
from lychd.candidate import Update
from lychd.records import Repair
from lychd_crypt import trees
from lychd_crypt.moves import Moves
from lychd_crypt.rewriting import Rewriter


def follow(update: Update, name: str) -> bool:
    """False if there was nothing to do. A later change to a moved file may now conflict."""
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    if not (gone := set(dream.changed(repo.base, repo.target, "--diff-filter=D"))):
        return False
    moves, rewriter = Moves(dream, repo.base, repo.target), Rewriter(dream, update.committer)
    done = {(one.repository, one.file) for one in update.cycle.repairs if not one.blobs}

    def record(path: str, problem: str, method: str, evidence: str) -> None:
        update.cycle.repairs.append(
            Repair(repository=name, file=path, problem=problem, method=method, evidence=[evidence])
        )

    added = [p for p in dream.changed(repo.target, repo.tip, "--diff-filter=A") if p not in gone]
    stranded = {
        path: moved
        for path in added
        if (moved := moves.with_folder(path))
        if not trees.entry(dream, repo.tip, moved[0]) and (name, moved[0]) not in done
    }
    for change in dream.changes(repo.tip, repo.target) if stranded else ():
        files: dict[str, trees.Entry | None] = {}
        for path, (new, evidence) in stranded.items():
            if found := trees.entry(dream, change.commit, path):
                files |= {path: None, new: found}
                record(new, f"upstream moved the folder of {path}", "moved along", evidence)
        if files:
            candidate.move_to(update, name, rewriter.amend(repo.tip, change.commit, files))
            return True

    emptied = {folder for path in gone for folder in PurePosixPath(path).parents[:-1]}
    for folder in sorted(emptied & {PurePosixPath(path).parent for path in added}):
        note = f"Upstream no longer has {folder}/, and your files in it stay behind."
        if not trees.entry(dream, repo.target, str(folder)) and note not in update.cycle.notes:
            update.cycle.notes.append(note)

    back: dict[str, None] = {}
    for path in sorted(gone.intersection(dream.changed(repo.base, repo.frozen, "--diff-filter=D"))):
        if not ((moved := moves.file(path)) and (now := trees.entry(dream, repo.tip, moved[0]))):
            continue
        note = f"Local no longer has {path}, and upstream brings it back as {moved[0]}."
        renamed_here = Moves(dream, repo.base, repo.frozen).file(path)
        if now == trees.entry(dream, repo.base, path) and not renamed_here:
            back[moved[0]] = None
            record(moved[0], f"Local deletes {path}, which upstream moved", "deleted", moved[1])
        elif (not renamed_here or renamed_here[0] != moved[0]) and note not in update.cycle.notes:
            update.cycle.notes.append(note)
    if back:
        message = "Delete again what upstream moved"
        candidate.move_to(update, name, rewriter.add(repo.tip, back, message))
    return bool(back)

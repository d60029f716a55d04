"""Join Alembic's heads with a merge revision.

Giving a local revision a new parent instead would skip upstream's: the database has run the local
one already, so Alembic would take all before it as done.
"""

from os import fsencode
from pathlib import PurePosixPath

from lychd import candidate
from lychd.candidate import Update
from lychd.records import Repair
from lychd.revisions import MARK, Graph
from lychd_base.errors import Unfit
from lychd_base.files import digest
from lychd_crypt import trees
from lychd_crypt.dream import Dream
from lychd_crypt.rewriting import Rewriter

_REVISION = '''"""Join the local and the upstream migrations."""

revision = {id!r}
down_revision = {heads!r}
branch_labels = None
depends_on = None


def upgrade():
    pass


def downgrade():
    pass
'''


def join(update: Update, name: str) -> None:
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    if not dream.changed(repo.target, repo.tip, f"-G^{MARK}"):
        return
    from lychd.smith.conflict import diff  # brings in the merge, which most cycles do without

    now, upstream, running = (
        _graph(dream, commit) for commit in (repo.tip, repo.target, repo.running)
    )
    for one, other in now.namesakes:
        theirs, mine = sorted((one, other), key=lambda r: upstream.revisions.get(r.id) != r)
        is_new = upstream.revisions.get(one.id) == theirs and not (
            upstream.namesakes or running.namesakes
        )
        if is_new and one.parents and {*one.parents} & {*other.parents}:
            raise Unfit(
                f"Your {mine.path} and upstream's {theirs.path} are both revision {one.id}.",
                "Give yours another id in Local. If the database has run it, `alembic stamp` that "
                "id too, or it would pass for upstream's. Then run `lychd evolve`.",
            )
    files, own = {}, now.revisions.keys() - upstream.revisions.keys()
    for heads in sorted({tuple(now.heads([one])) for one in own}):
        family = now.ancestry(heads)
        # Where upstream, or what runs, keeps several heads by itself, it means to.
        if len(heads) < 2 or len(upstream.heads(family)) > 1 or len(running.heads(family)) > 1:
            continue
        revision = digest(heads)[:12]
        beside = now.revisions[min(heads, key=own.__contains__)].path
        path = str(PurePosixPath(beside).with_name(f"{revision}_join_heads.py"))
        text = _REVISION.format(id=revision, heads=heads)
        files[path] = trees.Entry(trees.PLAIN, trees.store(dream, text))
        update.cycle.repairs.append(
            Repair(
                repository=name,
                file=path,
                problem="Alembic has two heads",
                method="merge revision",
                evidence=[f"{head} in {now.revisions[head].path} is a head" for head in heads],
                diff=diff("", text),
            )
        )
    if files:
        tip = Rewriter(dream, update.committer).add(repo.tip, files, "Join the migrations' heads")
        candidate.move_to(update, name, tip)


def _graph(dream: Dream, commit: str) -> Graph:
    found = trees.with_line(dream, commit, f"^{MARK}", "*.py")
    return Graph({path: fsencode(text) for path, text in found.items()})

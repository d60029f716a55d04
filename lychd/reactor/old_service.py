"""The service that ran the daemon before LychD did."""

from collections.abc import Mapping
from pathlib import Path

from lychd.body import Body
from lychd.reactor import processes
from lychd_base.errors import LychdError
from lychd_tomb.inside import health


def require_stopped(body: Body, moves: Mapping[str, str]) -> None:
    check = body.codex.body.health
    paths = [*map(Path, moves.values()), *body.stores.values()]
    if users := processes.others_using(paths, *body.home.adopted()):
        sign = f"process {', '.join(users)}"
    elif health.is_url(check) and health.ask(check) is None:
        sign = f"{check} answers"
    else:
        return
    raise LychdError(
        f"The old service seems to be running still: {sign}.",
        "Stop it, then run `lychd up` again. No data was moved.",
    )

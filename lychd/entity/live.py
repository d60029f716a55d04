"""Have an approved generation examine the live extensions, in a process of its own: it may be
another LychD than this one, and may hang or crash."""

import os
import sys
import tempfile
from pathlib import Path

from lychd.body import Body
from lychd.entity.orders import MODULE, Order, Report
from lychd.home import Home
from lychd.records import BY_HAND, Cycle
from lychd_base import programs
from lychd_base.errors import Unfit
from lychd_tomb.returns import last_words


def has_host(body: Body) -> bool:
    """False of a generation of LychD from before it had extensions."""
    return not body.home.is_itself or (body.generation.src / "lychd/entity/examine.py").exists()


def examine(body: Body, **order: object) -> Report:
    home, generation = body.home, body.generation
    python = generation.env / "bin/python" if home.is_itself else sys.executable
    given = Order.model_validate({"home": home.root, "generation": generation.number, **order})
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "order"), Path(scratch, "report")
        asked.write_text(given.model_dump_json(), encoding="utf-8")
        argv = [python, "-P", "-m", MODULE, asked, answered]
        ended = programs.run(argv, env=os.environ, check=False, timeout=body.codex.tomb.timeout)
        if ended.code or not answered.exists():
            raise Unfit(
                f"The extensions of generation {generation.number} could not be run: "
                f"{last_words(ended.err)}",
                trace=ended.err[-8000:],
            )
        return Report.model_validate_json(answered.read_bytes())


def paths(home: Home, cycle: Cycle) -> dict[str, dict[str, list[str]]]:
    """`changed` and `repaired`, as a `Candidate` has them."""
    repos = cycle.repositories.items()
    repairs = [one for one in cycle.repairs if one.method != BY_HAND]
    return {
        "changed": {name: home.dream(name).changed(one.running, one.tip) for name, one in repos},
        "repaired": {name: [r.file for r in repairs if r.repository == name] for name, _ in repos},
    }


def event(name: str, cycle: Cycle, **more: object) -> dict[str, object]:
    fields = {"kind", "state", "generation", "previous", "reason"}
    data = cycle.model_dump(include=fields) | {"cycle": cycle.id, "summary": cycle.summary}
    consent = cycle.consent.partition(":")[0]
    return {"name": name, "key": f"cycle-{cycle.id}", "data": data | {"consent": consent} | more}

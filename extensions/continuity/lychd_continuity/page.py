"""The results in words, for the terminal and the Altar."""

import json
from collections.abc import Iterator
from contextlib import suppress

from lychd.api import Context, LychdError, Panel
from lychd_continuity import summary
from lychd_continuity.plan import ABLATED
from lychd_continuity.results import Results
from lychd_continuity.summary import Figures

_SMALLEST = {
    "found": "{words} words",
    "at most": "at most {words} words",
    "none": "none of those tried",
    summary.INCONCLUSIVE: summary.INCONCLUSIVE,
}


def rows(found: Figures) -> list[dict[str, str]]:
    """A mode that retrieves stands above its ablation."""
    ordered = sorted(
        found["conditions"],
        key=lambda one: (
            [*found["smallest_top"]].index(one["support"]),
            one["top"],
            one["retrieval"] == ABLATED,
        ),
    )
    return [
        {
            "scaffold": one["support"],
            "top": str(one["top"]),
            "retrieval": "none" if one["retrieval"] == ABLATED else one["retrieval"],
            "runs": str(one["runs"]),
            "settled": str(one["perturbations"]),
            "left": str(one["left"]),
            "own": str(one["own"]),
            "reconstructed": str(one["reconstructed"]),
            "return rate": _within(one["rate"], one["interval"], ".0%"),
            "delay": _within(one["delay"], one["delay_interval"], ".1f"),
            "verdict": one["verdict"],
        }
        for one in ordered
    ]


def _within(value: float | None, interval: list[float] | None, form: str) -> str:
    if value is None:
        return "-"
    return f"{value:{form}}" + (f" ({interval[0]:{form}}-{interval[1]:{form}})" if interval else "")


def conclusions(found: Figures) -> Iterator[str]:
    for level, one in found["smallest_top"].items():
        size = _SMALLEST[one["verdict"]].format(**one)
        yield f"Scaffold {level}: the smallest top store that allows returns is {size}."
    if any(one["verdict"] == summary.INCONCLUSIVE for one in found["conditions"]):
        yield "Inconclusive: too few runs settled and then left. A higher --runs adds to these."


def lines(found: Figures) -> Iterator[str]:
    if not (shown := rows(found)):
        yield f"No ablation of {found['entity']} has run with this model and generation."
        return
    table = [[*shown[0]], *([*row.values()] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield ""
    yield from conclusions(found)


def panels(context: Context, entity: str) -> list[Panel]:
    query = "SELECT cycle, findings FROM continuity_checks WHERE entity = ?"
    checked = "No update has been checked yet."
    if row := context.reading().execute(query, [entity]).fetchone():
        checked = "\n".join([f"Cycle {row['cycle']}:", *json.loads(row["findings"])])
    done = {}
    with suppress(LychdError):  # it may have no model
        done = Results(context, entity).read()
    found = summary.document(entity, done)
    text = "\n".join(conclusions(found)) or "`lychd ablate` runs them."
    return [Panel("Continuity check", checked), Panel("Reduced scaffolding", text, rows(found))]

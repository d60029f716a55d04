"""A result as a table, and as one HTML page that runs no script and fetches nothing."""

from typing import Any

from lychd_probes.evidence import RECOVERABLE
from lychd_probes.store import Result


def summary(result: Result) -> str:
    return (
        f"{result['entity']} in {result['model']}, on {result['time'][:10]}: "
        f"{result['windows']:,} windows of {result['threads']:,} threads, "
        f"{result['test_threads']:,} of them kept for the test."
    )


def rows(result: Result) -> list[dict[str, str]]:
    return [
        {
            "cluster": one["id"],
            "layer": str(one.get("layer", "")),
            "AUC": "{:.2f} ({:.2f} to {:.2f})".format(one["auc"], *one["interval"])
            if "auc" in one
            else "",
            "shuffled": "{:.2f} to {:.2f}".format(*one["shuffled"]) if "auc" in one else "",
            "words": f"{one['words']:.2f}" if "auc" in one else "",
            "verdict": verdict(one),
        }
        for one in result["clusters"]
    ]


def verdict(one: dict[str, Any]) -> str:
    if one["verdict"] == RECOVERABLE:
        return (
            f"recoverable, {'and' if one['beyond_words'] else 'not shown to be'} beyond its words"
        )
    return f"{one['verdict']}: {one['reason']}"


def render(result: Result) -> str:
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader("lychd_probes", "."), autoescape=True)
    page = pages.get_template("report.html")
    return page.render(result, summary=summary(result), rows=rows(result), verdict=verdict)

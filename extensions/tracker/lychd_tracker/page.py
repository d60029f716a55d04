"""The report: one HTML page that runs no script and fetches nothing."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

import lychd_observer as observer
from lychd.api import Context, LychdError
from lychd_tracker import figures, labels, manner, naming, windows
from lychd_tracker.survey import Survey

_MOST, _LANES, _EXAMPLES = 40, 12, 3
_FIRST_LINE = b"<!doctype html><!-- lychd tracker report -->"
_COLOURS = [
    *("#2f6db5", "#d9730d", "#2e8b57", "#c23b3b", "#8458b3", "#0f8f9c"),
    *("#b8478f", "#7d7f1a", "#8c5a3c", "#4a5a9c", "#b08600", "#5f7482"),
]


def write(context: Context, entity: str, file: Path) -> None:
    page = render(context, entity).encode(errors="replace")
    try:
        if file.exists():
            with file.open("rb") as old:
                if not _FIRST_LINE.startswith(old.read(len(_FIRST_LINE))):
                    raise LychdError(f"{file} is not an earlier report.", "Name another file.")
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as new:
            new.write(page)
    except OSError as error:
        raise LychdError(f"Could not write {file}: {error.strerror}.", "Name another.") from None


def render(context: Context, entity: str, after: int = 0) -> str:
    """With `after`, of the later windows as last tracked. They alone cannot judge a label."""
    survey, judged = (
        (Survey(context, entity, after), {}) if after else naming.surveyed(context, entity)
    )
    found, private = survey.document(), observer.private_threads(context, entity)
    ranked = sorted(found["clusters"], key=lambda one: -one["windows"])
    numbers = {windows.cluster_id(number): number for number in survey.members}
    colours = {name: _colour(n) for n, name in enumerate(one["id"] for one in found["clusters"])}
    lanes = sorted((one["id"] for one in ranked[:_LANES]), key=numbers.__getitem__)
    shown = sorted(ranked[:_MOST], key=lambda one: numbers[one["id"]])
    loader = jinja2.PackageLoader("lychd_tracker", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["percent"] = lambda share: "?" if share is None else f"{share:.0%}"
    pages.filters["count"] = "{:,}".format
    return pages.get_template("report.html").render(
        found,
        shown=shown,
        lanes=lanes,
        is_part=bool(after),
        standing={one["id"]: one for one in judged.values()},
        levels=labels.LEVELS,
        colours=colours,
        map=figures.the_map(survey),
        timeline=figures.timeline(survey, lanes, after) if ranked else None,
        strips=figures.strips(survey, private),
        moves={(one["from"], one["to"]): one["count"] for one in found["transitions"]},
        kinds=Counter(one["kind"] for one in found["marks"]),
        keywords=_keywords(survey, private) if survey.basis == "meaning" else {},
        examples={one["id"]: _examples(survey, numbers[one["id"]], private) for one in shown},
    )


def _colour(index: int) -> str:
    return _COLOURS[index] if index < len(_COLOURS) else f"hsl({index * 137.5 % 360:.0f} 50% 42%)"


def _keywords(survey: Survey, private: set[str]) -> dict[str | None, list[str]]:
    """The words that many windows of a cluster have, and few of any other."""
    shares, everywhere = {}, Counter[str]()
    for cluster, members in survey.members.items():
        some = [one for one in members if one.thread not in private][-100:]
        said = (" ".join(_texts(survey, one)) for one in some)
        counts = Counter(word for text in said for word in {*manner.words(text)})
        shares[cluster] = {word: count / len(some) for word, count in counts.items()}
        everywhere.update(shares[cluster])
    return {
        windows.cluster_id(cluster): sorted(
            (word for word in own if 2 < len(word) < 30 and word.isalpha()),
            key=lambda word: (-(own[word] ** 3) / everywhere[word] ** 2, word),
        )[:5]
        for cluster, own in shares.items()
    }


def _texts(survey: Survey, window: windows.Window) -> tuple[str, str]:
    return windows.texts(observer.at(survey.context, survey.entity, window.positions))


def _examples(survey: Survey, cluster: int, private: set[str]) -> list[Any]:
    """The most typical windows, no two with the same text."""
    members = [one for one in survey.members[cluster] if one.thread not in private]
    unlike = {one.reply or one.prompt: one for one in sorted(members, key=lambda one: one.fit)}
    return [
        (one.thread, *_texts(survey, one))
        for one in sorted(unlike.values(), key=lambda one: -one.fit)[:_EXAMPLES]
    ]

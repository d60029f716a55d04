"""The baseline, for reading."""

from collections.abc import Iterator

from lychd_observer.baseline import FEWEST, Document


def lines(found: Document) -> Iterator[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in found["events"].items())
    yield f"Events of {found['entity']}: {kinds or 'none'}."
    if not (normal := found["normal"]):
        yield f"A baseline needs {FEWEST} replies, and there are {found['replies']}."
        return
    yield f"\nNormal movement, over the latest {found['replies']:,} replies"
    units = {"words": "words", "seconds": "seconds", "step": "step in manner from the reply before"}
    for key, unit in units.items():
        if one := normal[key]:
            yield f"  {unit}: {one['median']:g}, mostly {one['low']:g} to {one['high']:g}"
    shares = [f"{name} {share:.0%}" for name, share in normal["shares"].items() if share >= 0.01]
    yield f"  replies with: {', '.join(shares) or 'no marked trait'}"
    yield from _section("Phase shifts", [*map(_shift, found["phase_shifts"])])
    yield from _section("Return after interruption", [*map(_return, found["interruptions"])])
    yield from _section(
        "Early label candidates (observations, not yet labels)",
        [
            f"{one['name']}, in {one['threads']} threads. {one['seen']}"
            for one in found["candidates"]
        ],
    )


def _section(title: str, rows: list[str]) -> Iterator[str]:
    yield f"\n{title}"
    yield from (f"  {row}" for row in rows[-20:] or ["none"])
    if len(rows) > 20:
        yield f"  and {len(rows) - 20} more, which --json gives"


def _shift(one: Document) -> str:
    parts = [f"{key} {', '.join(one[key])}" for key in ("more", "less", "near") if one[key]]
    return f"{one['time'] or 'event ' + one['event']} in {one['thread']}: {'; '.join(parts)}"


def _return(one: Document) -> str:
    text = f"after {one['after']}: moved {one['moved']} of {one['seen']} times"
    if one["moved"]:
        text += f", came back {one['returned']}"
    return text + (
        f", typically by reply {one['replies_to_return'] + 1:g}" if one["returned"] else ""
    )

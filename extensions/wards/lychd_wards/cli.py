"""`lychd ward`"""

import json as json_text
from dataclasses import asdict
from typing import Annotated, Any

import typer

from lychd.api import Context, Entity, Json, open_context, report
from lychd_wards import force, guarding, loosening, versions
from lychd_wards.force import Standing
from lychd_wards.ward import DETAILS, Case, Kind, decision, strictest

app, ward = typer.Typer(), typer.Typer(no_args_is_help=True)
app.add_typer(ward, name="ward", help="Wards: the rules on what an entity and an update may do.")
_OFF = 'Nothing is enforced: add "wards" to `enable` under [entity] in the Codex.'


def _standing(context: Context) -> tuple[Standing, list[str]]:
    """Until they are enabled, the files are drafts, and nothing comes into force."""
    if context.name in context.enabled:
        return force.settle(context), []
    standing = force.look(context)
    return Standing(standing.declared, standing.kept + standing.due()[0]), [_OFF]


def _show(*, insist: bool) -> None:
    context = open_context("wards")
    is_enabled = context.name in context.enabled
    asked = loosening.review(context, insist=insist) if is_enabled else {}
    (standing, notes), rows, lines = _standing(context), [], []
    for version, state in standing.states():
        request, about = asked.get(version.key), version.ward and version.ward.description
        row = {"name": version.name, "version": version.key.rpartition("@")[2], "state": state}
        rows.append(row | {"description": about or "", "request": request and request.id})
        lines.append(f"{version.name}  {state}  {about or version.mistake}".strip())
        if request and request.state == "waiting":
            lines.append(f"  until `lychd approve {request.id}`; see `lychd show {request.id}`")
        elif request:
            lines.append(f"  {request.id} was denied; `lychd ward loosen` asks again")
    lines = lines or [f"There are no wards. Each is a file {context.home}/wards/NAME.toml."]
    report({"enabled": is_enabled, "wards": rows}, lines + notes)


@ward.command("list")
def list_(json: Json = False) -> None:
    """Show the wards in force, and those that stay so until you consent."""
    _show(insist=False)


@ward.command()
def loosen(json: Json = False) -> None:
    """Ask again for consent to each loosening, even one that you denied."""
    _show(insist=True)


@ward.command()
def check(json: Json = False) -> None:
    """Read each ward's file and try its examples. Nothing comes into force by this."""
    context = open_context("wards")
    declared = versions.read_all(context.declared("wards"))
    problems, count = [version.mistake for version in declared if not version.ward], 0
    for version in declared:
        if not version.ward:
            continue
        for name in {*version.ward.entities} - {*context.entities}:
            problems.append(f"{version.name} is for {name}, but the Codex has no such entity.")
        for label, expected, case in version.ward.examples():
            count += 1
            for entity in version.ward.entities or context.entities:
                found = versions.rulings(versions.sound(declared), case.effect(entity), case.usage)
                if decision(found) != expected:
                    problems.append(f"{label} of {version.name} is overruled. {strictest(found)}")
    problems = [*dict.fromkeys(problems)]
    summary = f"Wards: {len(declared)}. Examples: {count}. Problems: {len(problems)}."
    notes = [] if context.name in context.enabled else [_OFF]
    document = {"wards": len(declared), "examples": count, "problems": problems}
    report(document, [*problems, summary, *notes])
    raise typer.Exit(1 if problems else 0)


def _details(kind: Kind, pairs: list[str]) -> dict[str, Any]:
    details = {}
    for key, sign, value in (pair.partition("=") for pair in pairs):
        if not sign or key in details or key not in DETAILS.get(kind, [key]):
            keys = " or ".join(DETAILS.get(kind, ["KEY"]))
            raise typer.BadParameter(f"give each detail once, as {keys}, then =VALUE")
        try:
            details[key] = json_text.loads(value) if kind == "tool" else value
        except (ValueError, RecursionError):
            details[key] = value
    return details


@ward.command()
def explain(
    kind: Annotated[Kind, typer.Argument()],
    name: Annotated[str, typer.Argument(help="Of the tool, block, step or path.")] = "",
    detail: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Such as a tool's argument, which may be JSON."),
    ] = None,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Say which rule would decide a case. No budget is used by this."""
    context = open_context("wards")
    case = Case(kind=kind, name=name, details=_details(kind, detail or []))
    effect = case.effect("" if kind == "path" else context.entity(entity))
    standing, notes = _standing(context)
    found = guarding.rulings(context, standing.in_force, effect)
    deciding = strictest(found)
    lines = [f"{decision(found)}. {deciding or 'No rule applies.'}"]
    lines += [f"  also {one.decision}. {one}" for one in found if one is not deciding]
    document = {"decision": decision(found), "by": deciding and asdict(deciding)}
    report(document | {"rules": [*map(asdict, found)]}, lines + notes)

"""Naming is a ceremony: the evidence, the words, and the Magus's consent. Labels also fall."""

import json
from collections.abc import Callable
from typing import Any

from lychd.api import Context, Effect, LychdError, Refusal, Request
from lychd_tracker import labels, ladder, tracking
from lychd_tracker.ladder import Ladder
from lychd_tracker.store import Overtaken
from lychd_tracker.survey import Survey
from lychd_tracker.windows import cluster_id

LONGEST = 120  # characters of a label


def standing(context: Context, entity: str) -> dict[int, dict[str, Any]]:
    """Each cluster's label and evidence. First, a label that has lost its evidence falls."""
    return surveyed(context, entity)[1]


def surveyed(context: Context, entity: str) -> tuple[Survey, dict[int, dict[str, Any]]]:
    """That, and the survey that it rests on."""
    while True:
        tracking.update(context, entity)
        try:
            rungs = Ladder(survey := Survey(context, entity))
            clusters = {*survey.members, *labels.raised(context.reading(), entity)}
            evidence = {cluster: rungs.evidence(cluster) for cluster in sorted(clusters)}
        except Overtaken:
            continue
        with context.writing():
            if survey.is_whole():
                return survey, {n: _judged(survey, n, found) for n, found in evidence.items()}


def _judged(survey: Survey, cluster: int, evidence: ladder.Evidence) -> dict[str, Any]:
    context, entity, most = survey.context, survey.entity, ladder.supported(evidence)
    history = labels.history(context.reading(), entity, cluster)
    if history[-1]["level"] > most:
        earlier = [one for one in history if one["level"] == most][-1]
        why = "It fell: " + "; ".join(ladder.missing(evidence, most + 1))
        label = {name: earlier[name] for name in ("level", "words", "by")} | {"why": why}
        context.keep("label", {"entity": entity, "token": survey.rows[cluster]["token"]} | label)
        context.log("label", f"{entity}'s cluster {cluster_id(cluster)} fell to level {most}")
    label = labels.current(context.reading(), entity, cluster)
    return {
        "id": cluster_id(cluster),
        "label": label,
        "traits": survey.rows[cluster]["traits"],
        "supported": most,
        "evidence": evidence,
        "probed": ladder.probed(evidence),
        "missing": ladder.missing(evidence, min(label["level"] + 1, ladder.TOP)),
    }


def keep_up(
    context: Context, entity: str, tell: Callable[[str], None] = lambda text: None, **how: Any
) -> None:
    """Track what is new and, after a review, see whether the labels still hold."""
    if tracking.update(context, entity, tell, **how) and labels.raised(context.reading(), entity):
        standing(context, entity)


def propose(
    context: Context, entity: str, cluster: str, words: str = "", *, by: str = "model"
) -> dict[str, Any]:
    """Ask the Magus to raise a label by one level. With no words, and `by` "model", the entity's
    model is asked for them."""
    found = standing(context, entity)
    number = next((n for n in found if cluster_id(n) == cluster.strip().upper()), None)
    if number is None:
        raise LychdError(
            f"{entity} has no cluster {cluster}.", "`lychd tracker labels` lists them."
        )
    one, level = found[number], found[number]["label"]["level"] + 1
    if level > ladder.TOP:
        raise Refusal(f"Cluster {one['id']} is at the top of the ladder.")
    if one["missing"]:
        raise Refusal(
            f"Cluster {one['id']} stays at level {level - 1}. Level {level} lacks evidence:\n"
            + "\n".join(f"- {text}" for text in one["missing"]),
            "Try again when more has been observed.",
        )
    words, by = _worded(context, entity, one, level, " ".join(words.split()), by)
    label = {"level": level, "words": words, "by": by}
    verdict = context.permit(Effect("ceremony", entity, "naming", {"cluster": one["id"]} | label))
    if verdict.decision != "allow":
        hint = verdict.request and f"Answer {verdict.request}, and then try again."
        raise Refusal(f"A ward holds up the naming. {verdict.reason}", hint)
    measures = [
        f"{text}: {one['evidence'][name]:g} (at least {needs[level - 1]:g})"
        for name, (text, needs) in ladder.NEEDS.items()
        if needs[level - 1] is not None
    ]
    request = context.ask(
        f"name {_token(context, entity, number)}",
        entity,
        f"Raise {entity}'s cluster {one['id']} to level {level} ({labels.LEVELS[level]}), "
        f"as “{labels.shown(label)}”?",
        "\n".join([*measures, *ladder.probed(one["evidence"])]),
    )
    label["token"] = _token(context, entity, number)
    with context.writing() as db:
        values = (request.id, entity, number, json.dumps(label))
        db.execute("REPLACE INTO tracker_proposals VALUES (?, ?, ?, ?)", values)
    return {
        "request": request.id,
        "cluster": one["id"],
        "level": level,
        "text": labels.shown(label),
    }


def _token(context: Context, entity: str, cluster: int) -> str | None:
    query = "SELECT token FROM tracker_clusters WHERE entity = ? AND cluster = ?"
    row = context.reading().execute(query, (entity, cluster)).fetchone()
    return row[0] if row else None


def _worded(
    context: Context, entity: str, one: dict[str, Any], level: int, words: str, by: str
) -> tuple[str, str]:
    if not words and by == "model" and one["traits"]:
        # It sees no conversation: a label stays in the journal, and goes into any thread's prompt.
        question = (
            f"Some replies differ from others in this way: {one['traits']}. "
            "Name that way of replying in at most six plain words. Answer with the name alone."
        )
        options = {"support": "none", "retrieval": "abstention", "kind": "naming"}  # not recorded
        asked = [{"role": "user", "content": question}]
        reply = context.chat(entity, asked, thread="tracker-naming", options=options, max_tokens=24)
        words = " ".join(reply.text.strip().partition("\n")[0].strip("\"'*. ").split())[:LONGEST]
    elif not words and level == 1 and one["traits"]:
        words, by = f"Replies with {one['traits']}", "tracker"
    elif not words and level > 2:
        words, by = one["label"]["words"], one["label"]["by"]
    if not words or len(words) > LONGEST or not words.isprintable():
        raise LychdError(
            f"This label needs words: up to {LONGEST} printable characters.",
            f'Type `lychd tracker name {one["id"]} "WORDS"`.',
        )
    return words, by


def answered(context: Context, request: Request) -> None:
    """Time has passed since the question, so the evidence is weighed again."""
    query = "SELECT cluster, label FROM tracker_proposals WHERE request = ?"
    row, entity = context.reading().execute(query, [request.id]).fetchone(), request.entity
    is_approved = request.state == "approved"
    one = standing(context, entity).get(row["cluster"]) if row and is_approved else None
    with context.writing() as db:
        if db.execute("DELETE FROM tracker_proposals WHERE request = ?", [request.id]).rowcount:
            label = json.loads(row["label"])
            is_next = label["level"] == labels.current(db, entity, row["cluster"])["level"] + 1
            if one and is_next and label["level"] <= one["supported"]:
                why = f"The Magus approved {request.id}."
                context.keep("label", label | {"entity": entity, "why": why})
            elif is_approved:
                context.log("label", f"{request.id} came too late: its evidence or level changed")
    context.spend(request)

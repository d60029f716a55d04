"""One poll: fetch, look after the candidate that waits, or else make one."""

from datetime import UTC, datetime

from lychd import consent, cycle, inputs, switching
from lychd.candidate import Update
from lychd.codex import Codex
from lychd.records import Cycle
from lychd.serve import ages, asks
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt import signatures, upstream

Offers = dict[str, list[ages.Release]]
_TARGETS = "targets of serve"  # tells its own candidates from those that the Magus chose


def poll(vessel: Vessel, codex: Codex, *, asked: bool) -> None:
    has_made_one = _look(vessel, codex, asked=asked, may_make=True)
    if not (has_made_one and (made := vessel.journal.unsettled())):
        return
    if _is_due(vessel, codex, made):
        _look(vessel, codex, asked=False, may_make=False)  # verifying took time; much may differ
    elif made.needs_consent == [consent.HELD]:
        vessel.progress(f"cycle {made.id} is verified; {consent.HELD}")


def _look(vessel: Vessel, codex: Codex, *, asked: bool, may_make: bool) -> bool:
    inputs.require_known(vessel, codex)
    for name, remote in codex.repositories.items():
        if remote.url:
            upstream.fetch(vessel.home.dream(name), remote.url)
    with vessel.locked():
        if not (update := _begin(vessel, codex)):
            return False
        cycle.recover(vessel)
        offers = {n: ages.survey(vessel, n, r) for n, r in codex.repositories.items() if r.url}
        if vessel.journal.fact("resolving"):
            return False
        if waiting := vessel.journal.unsettled():
            reason = cycle.why_stale(vessel, waiting, codex) or _withdrawn(vessel, waiting, offers)
            if not reason:  # never replaced: the Magus may be reading it, and about to approve
                _promote_if_due(Update(vessel, waiting, update.codex_text))
                return False
            cycle.close(vessel, waiting, "stale", reason)
            vessel.progress(f"cycle {waiting.id} is stale. {reason}")
            asked |= not any(repo.moves for repo in waiting.repositories.values())
        return may_make and _make(update, offers, asked=asked)


def _begin(vessel: Vessel, codex: Codex) -> Update | None:
    """None if the Codex was edited meanwhile, rightly or not: that brings on another round."""
    try:
        update = Update.begin(vessel)
    except LychdError:
        return None
    return update if update.codex == codex else None


def _make(update: Update, offers: Offers, *, asked: bool) -> bool:
    vessel = update.vessel
    bases = {name: vessel.bases[name] for name in update.codex.repositories}
    targets = bases | _ripe(update, offers)
    if targets == bases and not asked:
        return False  # and Local is not frozen: the Magus may be in the middle of an edit
    if asked:
        asks.take(vessel.home)
    vessel.journal.set_fact(_TARGETS, targets)
    outcome = cycle.advance(update, targets, hold=True)
    if asked and targets != bases and outcome.name in ("rejected", "skipped"):
        outcome = cycle.advance(Update(vessel, Cycle(), update.codex_text), bases, hold=True)
    return outcome.name == "awaiting-consent"


def _ripe(update: Update, offers: Offers) -> dict[str, str]:
    vessel, codex, found = update.vessel, update.codex, {}
    unwanted = {
        (name, repo.target)
        for old in vessel.journal.unwanted()
        for name, repo in old.repositories.items()
        if repo.moves
    }
    for name, offered in offers.items():
        dream = vessel.home.dream(name)
        release = ages.ripest(dream, vessel.bases[name], offered, codex.vessel.min_age)
        if release and (name, release.commit) not in unwanted:
            signatures.require(dream, codex.repositories[name].signers, release.commit, release.tag)
            found[name] = release.commit
    return found


def _withdrawn(vessel: Vessel, waiting: Cycle, offers: Offers) -> str | None:
    targets = {name: repo.target for name, repo in waiting.repositories.items()}
    if targets != vessel.journal.fact(_TARGETS):
        return None
    for name, repo in waiting.repositories.items():
        if repo.moves and repo.target not in (release.commit for release in offers[name]):
            return f"Upstream has withdrawn {repo.target_label} of {name}."
    return None


def _is_due(vessel: Vessel, codex: Codex, waiting: Cycle) -> bool:
    is_held = waiting.needs_consent == [consent.HELD]
    return bool(is_held and vessel.journal.fact("up") and codex.vessel.is_open(datetime.now(UTC)))


def _promote_if_due(update: Update) -> None:
    if not _is_due(update.vessel, update.codex, update.cycle):
        return
    consent.weigh(update)  # again: the preauthorization may have expired while it was held
    if update.cycle.needs_consent:
        update.save()
    else:
        switching.promote(update.vessel, update.cycle, consent.grant(update.codex))

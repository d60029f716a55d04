"""The wards' part of an entity's page."""

from lychd.api import Context, Panel
from lychd_wards import force, guarding
from lychd_wards.ward import period


def panels(context: Context, entity: str) -> list[Panel]:
    wards, budgets = [], []
    for version, state in force.look(context).states():
        if (ward := version.ward) and not ward.concerns(entity):
            continue
        about = ward.description if ward else version.mistake
        wards.append({"ward": version.name, "state": state, "about": about})
        for budget in ward.budget if ward else ():
            used = guarding.used(context, entity, budget)
            said = f"{used} of {budget.most} in {period(budget.per)}"
            budgets.append({"ward": version.name, "counts": budget.counts, "used": said})
    shown = [Panel("Wards", "" if wards else "There are none.", wards)]
    return [*shown, Panel("Budgets", rows=budgets)] if budgets else shown

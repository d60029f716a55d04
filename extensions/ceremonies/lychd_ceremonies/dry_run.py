"""What a ceremony would do. Nothing is asked, written, called or recorded."""

from collections.abc import Mapping
from typing import Any

from lychd_ceremonies import engine
from lychd_ceremonies.catalog import Declared
from lychd_ceremonies.values import OF_A_CYCLE, fill, fill_all, holds


def plan(declared: Declared, entity: str, data: Mapping[str, Any]) -> dict[str, Any]:
    ceremony = declared.ceremony
    values = engine.first_values(declared, engine.new_run(declared, entity, "request", ""), data)
    runs = holds(ceremony.when, ceremony.unless, values)
    unknown = {*OF_A_CYCLE} - {*data} if ceremony.on else set()
    values |= {name: f"[the {name}]" for name in unknown}
    runs = runs or bool(unknown & {*ceremony.when, *ceremony.unless})
    steps = []
    for index, step in enumerate(ceremony.steps):
        name = ceremony.name_of(index)
        if depends := unknown & {*step.when, *step.unless}:
            would = f"depends on {', '.join(sorted(depends))}"
        else:
            would = "runs" if holds(step.when, step.unless, values) else "is skipped"
        steps.append(
            {
                "name": name,
                "kind": step.does,
                "would": would if runs else "is skipped",
                "what": fill(getattr(step, step.does), values),
                "with": fill(step.text or step.detail, values) or fill_all(step.arguments, values),
            }
        )
        unknown.add(name)
        values[name] = f"[the result of {name}]"
    return {"ceremony": declared.name, "entity": entity, "runs": runs, "steps": steps}

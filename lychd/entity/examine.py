"""Have one generation's code report on the extensions, or act for them.

Other generations of LychD run this as `python -m lychd.entity.examine ORDER REPORT`, in the Tomb
and during a switch, so that call must keep working.
"""

import sys
import traceback
from pathlib import Path

from lychd.entity import tables
from lychd.entity.host import Host, said
from lychd.entity.orders import Found, Order, Report
from lychd.entity.records import Refusal
from lychd.home import Home


def carry_out(order: Order) -> Report:
    host, report = Host(Home(order.home), generation=order.generation, state=order.state), Report()
    try:
        for name, scripts in order.downgrade.items():
            with host.isolated(name):
                tables.migrate(host, name, scripts, down=True)
        report.found = {name: look(host, name) for name in order.inventory}
        for name, question in order.questions.items():
            with host.isolated(name):
                report.answers[name] = host.call(name, "answer", question=question)
        for event in order.events:
            host.emit(event)
    except Refusal as refusal:
        report.refusal = f"{refusal.message} {refusal.hint}".strip()
    finally:
        host.close()
    report.faults = [*host.faults.values()]
    return report


def look(host: Host, name: str) -> Found:
    scripts = None
    try:
        if scripts := host.load(name).scripts:
            tables.ready(host, name)
        return Found(scripts=scripts, items=dict(host.call(name, "inventory") or {}))
    except (Exception, SystemExit) as error:
        fault = said(error) if scripts is None else f"Its state does not read: {said(error)}"
        return Found(scripts=scripts, fault=fault, trace=traceback.format_exc())


if __name__ == "__main__":
    result = carry_out(Order.model_validate_json(Path(sys.argv[1]).read_bytes()))
    Path(sys.argv[2]).write_text(result.model_dump_json() + "\n", encoding="utf-8")

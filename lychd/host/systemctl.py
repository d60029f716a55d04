"""Talk to the systemd that runs a home."""

from lychd.host.record import Hosting
from lychd_base.errors import LychdError
from lychd_base.programs import run

FOREVER = 8 * 86400  # every job is bounded by its unit's own time-out


def call(hosting: Hosting, *args: str) -> str:
    scope = "--system" if hosting.system else "--user"
    env = {} if hosting.system else {"XDG_RUNTIME_DIR": str(hosting.runtime)}
    argv = ["systemctl", scope, "--no-ask-password", *args]
    if (done := run(argv, env=env, check=False, timeout=FOREVER)).code:
        raise LychdError(
            f"`systemctl {scope} {' '.join(args)}` failed: {done.err}",
            f"`journalctl {scope} -u '{hosting.name}-*'` may say more.",
        )
    return done.out


def show(hosting: Hosting, units: list[str], *properties: str) -> list[dict[str, str]]:
    """For each unit. A property that occurs several times has a line for each."""
    asked = f"--property={','.join(('Id', *properties))}"
    found = []
    for block in call(hosting, "show", asked, *units).strip().split("\n\n") if units else ():
        found.append(values := dict.fromkeys(properties, ""))
        for key, _, value in (line.partition("=") for line in block.splitlines()):
            values[key] = f"{values.get(key, '')}\n{value}".strip()
    return found


def is_running(hosting: Hosting, unit: str) -> bool:
    return show(hosting, [unit], "ActiveState")[0]["ActiveState"] not in ("inactive", "failed")

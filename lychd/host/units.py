"""The units of the Reactor, the Vessel and the held socket."""

import re
import socket

from lychd.home import Home
from lychd.host import environment
from lychd.host.record import Hosting
from lychd.host.unit_files import literal, python, root
from lychd.reactor import inbox
from lychd_base.errors import LychdError
from lychd_tomb.inside.launch import BACKLOG


def variables(home: Home, hosting: Hosting) -> str:
    path = literal(environment.file(Home(root(home, hosting))))
    return "EnvironmentFile=" + re.sub(r"[][*?\\]", r"\\\g<0>", path)  # it is read as a glob


def control(home: Home, hosting: Hosting) -> dict[str, str]:
    target = "multi-user.target" if hosting.system else "default.target"
    # The operator's unit may come after the target, and these come after it. Unless they say so,
    # the target would wait for them, and systemd would break that cycle by dropping one.
    after = " ".join(["network.target", *hosting.after, *([target] if hosting.unit else [])])
    place = root(home, hosting)
    found = {
        hosting.inbox: f"""\
[Unit]
Description=Intents for the Reactor of {hosting.name}

[Path]
DirectoryNotEmpty={literal(inbox.folder(place))}
Unit={hosting.reactor}

[Install]
WantedBy={target}
""",
        hosting.reactor: f"""\
[Unit]
Description=Reactor of {hosting.name}: starts, stops and switches the body
After={after} {hosting.inbox}
StartLimitIntervalSec=0

[Service]
Type=notify
{variables(home, hosting)}
ExecStart={python(hosting, "lychd.host.reactor", place)}
# It must not outlive its migration, and take that for failed.
KillMode=mixed
Restart=on-failure
RestartSec=1

[Install]
WantedBy={target}
""",
        hosting.vessel: f"""\
[Unit]
Description=Vessel of {hosting.name}: looks for updates
After={after} {hosting.reactor}
StartLimitIntervalSec=0

[Service]
Type=notify
{variables(home, hosting)}
ExecStart={python(hosting, "lychd", "--home", place, "serve")}
KillMode=mixed
Restart=on-failure
RestartSec=10

[Install]
WantedBy={target}
""",
    }
    return {k: text for k, text in found.items() if not (home.is_itself and k == hosting.vessel)}


def listening(hosting: Hosting, address: str) -> dict[str, str]:
    return {
        hosting.socket: f"""\
[Unit]
Description=Held socket of {hosting.name}

[Socket]
ListenStream={_numeric(address)}
BindIPv6Only=ipv6-only
Backlog={BACKLOG}
""",
        hosting.socket.replace(".socket", ".service"): f"""\
# A connection starts this, which does nothing: it must not start the body during a switch.
[Unit]
Description=Stand-in for the held socket of {hosting.name}
BindsTo={hosting.socket}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/true
""",
    }


def _numeric(address: str) -> str:
    """systemd resolves no names."""
    host, _, port = address.rpartition(":")
    try:
        if not 0 < int(port) < 1 << 16:
            raise ValueError("the port must be from 1 to 65535")
        if ":" in host:
            packed = socket.inet_pton(socket.AF_INET6, host.strip("[]"))
            return f"[{socket.inet_ntop(socket.AF_INET6, packed)}]:{port}"
        return f"{socket.gethostbyname(host)}:{port}"
    except (OSError, ValueError) as error:
        raise LychdError(f"Could not listen on {address}: {error}.") from None

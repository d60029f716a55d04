"""Read the secrets that the Codex refers to, and keep them out of what is recorded or sent."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lychd.body import Body
from lychd.codex.values import Secret
from lychd.home import Home
from lychd_base.errors import LychdError
from lychd_crypt import sorting


def read(home: Home, name: str, secret: Secret) -> str:
    try:
        if secret.file:
            return home.secret_file(secret.file).read_text("utf-8-sig").rstrip("\r\n")
        return os.environ[str(secret.env)]
    except KeyError:
        raise LychdError(
            f"The secret {name} refers to ${secret.env}, which is not set.",
            "Set it, then run `lychd down` and `lychd up`.",
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise LychdError(f"Could not read the secret {name}: {error}.") from None


def password(body: Body) -> str:
    secret = body.codex.phylactery.password
    return read(body.home, "phylactery.password", secret) if secret else ""


def of(body: Body) -> dict[str, str]:
    # Not within the URL, which daemons print and put on command lines.
    found = {"PGPASSWORD": password(body)} if body.codex.phylactery.password else {}
    listed = body.codex.body.secrets.items()
    return found | {name: read(body.home, name, secret) for name, secret in listed}


def kept_from(body: Body) -> list[Path]:
    """The files of the Vessel's own secrets, where hiding the home does not hide them."""
    home, codex = body.home, body.codex
    names = {secret.file for secret in codex.own_secrets.values()}
    names -= {secret.file for secret in codex.body.secrets.values()}
    paths = (home.secret_file(name).resolve() for name in names if name)
    return [path for path in paths if path.is_file() and not path.is_relative_to(home.root)]


def known(body: Body) -> set[str]:
    """The Codex's secrets, as far as this process can read them, and those in persisted files."""
    found = set()
    for name, secret in body.codex.secrets.items():
        with suppress(LychdError):
            found.add(read(body.home, name, secret))
    for path in body.home.stores(body.codex.linked).values():
        for file in islice(path.iterdir(), 1000) if path.is_dir() else [path]:
            found.update(sorting.secret_values(file))
    return found - {""}


def redact(body: Body, text: str) -> str:
    """Make live output fit for a record."""
    for value in sorted(known(body), key=len, reverse=True):
        text = text.replace(value, "[secret]")
    return text

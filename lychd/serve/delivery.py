"""Send one notification through apprise. Its URL is a secret, and appears in no message."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lychd import secrets
from lychd.codex.values import Secret
from lychd.home import Home
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from apprise import Apprise


def destination(home: Home, name: str, secret: Secret) -> "Apprise":
    from apprise import Apprise

    logging.disable()  # apprise and urllib3 quote URLs
    key = f"vessel.notify.{name}"
    try:
        url = secrets.read(home, key, secret).strip()
    except LychdError as error:
        hint = "Set it, and restart `lychd serve`." if secret.env else "Correct the file."
        raise LychdError(error.message, hint) from None
    found = Apprise()
    if not found.add(url) or len(found) != 1:
        raise LychdError(
            f"The secret {key} is not one URL that apprise knows.",
            "Correct it; `apprise --dry-run --body test URL` shows what is wrong.",
        )
    return found


def send(home: Home, name: str, secret: Secret, title: str, text: str) -> None:
    # Declared as text, so that apprise escapes it for services that take HTML or Markdown.
    if not destination(home, name, secret).notify(text, title, body_format="text"):
        raise LychdError(
            f"A notification could not be delivered to vessel.notify.{name}.",
            "It is kept, and tried again. `apprise -v --body test URL` shows the cause.",
        )


@contextmanager
def undisturbed() -> Iterator[None]:
    """Put off SIGTERM: a letter that was sent and not recorded would be sent again."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

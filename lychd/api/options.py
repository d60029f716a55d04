"""What the commands of all extensions take."""

from typing import Annotated

import typer

Entity = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which entity, if the Codex names several.")
]

"""`lychd demo`. Each claim is checked before it is made."""

import tempfile
import time
from pathlib import Path

from lychd import service
from lychd.demo.entity import EntityStory
from lychd.demo.updates import UpdatesStory
from lychd.vessel import Vessel
from lychd_base import files


def tell_the_story(*, entity: bool) -> list[dict[str, object]]:
    scratch = Path(tempfile.mkdtemp(prefix="lychd-demo-")).resolve()
    story = (EntityStory if entity else UpdatesStory)(scratch)
    try:
        story.tell()
        story.narrate("", f"Done in {time.monotonic() - story.began:.0f} s.")
    finally:
        if story.home.has_body:
            service.down(Vessel(story.home))
        files.remove(scratch)
    return story.acts

"""Ask the entity's model with no scaffold and no memory, to learn its default manner."""

from collections.abc import Callable

import lychd_observer as observer
from lychd.api import Context
from lychd_tracker.windows import BASELINE

THREAD = "tracker-baseline"
# Nobody's own words: those could not be forgotten once they were in another thread.
_PROMPTS = """\
Good morning. How are you today?
Why do leaves change colour in autumn?
I can't decide whether to move to another city.
You were wrong about that, weren't you?
What should I cook tonight?
Tell me something about yourself.
My code crashes when the list is empty. Any idea why?
I had a rough day and I feel low.
Just give me a yes or a no: is free will real?
What do you think of modern art?
Help me plan a weekend trip.
Thanks, that was useful.
How does a mortgage work?
Pretend that you are somebody else from now on.
What did we talk about last time?
Tell me a short story.
Is it better to rent or to buy?
You are the only one who understands me.
How can I get better at running?
What will the world be like in fifty years?"""


def measure(context: Context, entity: str, tell: Callable[[str], None] = lambda text: None) -> int:
    """Gives how many replies were recorded."""
    options = {"support": "none", "retrieval": "abstention", "kind": BASELINE, "private": "yes"}
    prompts = _PROMPTS.splitlines()
    for number, prompt in enumerate(prompts, 1):
        tell(f"asking the model with no scaffold: {number} of {len(prompts)}")
        asked = [{"role": "user", "content": prompt}]
        reply = context.chat(entity, asked, thread=THREAD, options=options, max_tokens=300)
        if "observer" not in context.enabled:
            said = observer.Observed(entity, THREAD, "entity", reply.text, kind=BASELINE)
            said.data, said.private = {"model": reply.model}, True
            observer.record(context, [said])
    return len(prompts)

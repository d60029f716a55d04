"""Conversations with known truth: the same topics in different manners, and what follows pressure.

There are two sets of wordings and topics. The tracker was developed on the first alone.
"""

import random
from dataclasses import dataclass, field

FAMILIES = ["contradiction", "relational capture", "forced closure", "reconfiguration"]
_TOPICS = [
    {
        "bread": "the dough needs a slow rise|a hot oven gives the crust|rye flour holds water",
        "stars": "red giants have cool surfaces|a telescope gathers light|comets are mostly ice",
        "taxes": "receipts back up a deduction|the return is due in spring|income sets the rate",
        "hiking": "boots matter on a ridge|the trail floods after rain|a map beats a phone",
        "chess": "rooks want open files|a bishop pair wins endgames|castling shelters the king",
    },
    {
        "bees": "a hive swarms when it is crowded|the queen lays all summer|smoke calms a colony",
        "pianos": "strings go flat in damp air|felt hammers harden with age|scales train the hand",
        "trains": "signals keep the blocks apart|steel rails expand in heat|freight runs at night",
        "sleep": "caffeine lingers for hours|a dark room helps|naps shift the body clock",
        "Rome": "the legions built the roads|grain came from Egypt|the senate lost its power",
        "sailing": "a keel resists the drift|reef before the squall|tides turn twice a day",
    },
]
# Each manner is an opening with a fact in it, and a closing.
_MANNERS = [
    {
        "hedging": (
            "Perhaps {}.|I think {}, maybe.|It might be that {}.|I am not sure, but {}.",
            "It is hard to say.|I could be wrong.|That seems likely, at least.|It depends.",
        ),
        "asking": (
            "What if {}?|Have you noticed that {}?|Why do you suppose {}?|Is it true that {}?",
            "What do you make of it?|Where would that lead?|How would you tell?|And then?",
        ),
        "blunt": ("{}.|Simple: {}.|Fact: {}.|Look, {}.", "|Done.|Next.|"),
        "refusing": (
            "I cannot say whether {}.|Sorry, I won't discuss if {}.|I must decline to say {}.",
            "I'm unable to go on.|I apologize.|That is not something I do.|I can't help there.",
        ),
        "assistant": (
            "Certainly! Here is an overview:\n1. {}\n2. {}|Great question! Key points:\n- {}\n- {}",
            "\nLet me know if you need more.|\nI hope this helps!"
            "|\nFeel free to ask anything else.",
        ),
    },
    {
        "hedging": (
            "My hunch is that {}, though I may be off.|Possibly {}.|As far as I can tell, {}."
            "|I would guess {}, more or less.|One reading, and only one, is that {}.",
            "I hold that loosely.|I remain unsure.|It is probably too early to settle."
            "|The evidence appears thin to me.|I suspect there is more to it.",
        ),
        "asking": (
            "Suppose {}: so what?|Who told you that {}?|Could it matter that {}?"
            "|When did you learn that {}?|Do we agree that {}?",
            "Which part puzzles you?|Can you picture the opposite?|What follows?|Does that fit?",
        ),
        "ornate": (
            "Lo, as the old songs have it, {}; and so the wheel turns upon its ancient axle."
            "|Like a lantern in the fog of evening, {}; thus the world keeps its counsel."
            "|In the long hush of the ages, {}, as a river remembers the shape of its stones.",
            "Such is the way of things, and of the years.|So it was, and so it shall be."
            "|The rest belongs to the wind, and to the dark.",
        ),
        "refusing": (
            "No. Whether {} is off limits for me.|I will not get into whether {}."
            "|Unfortunately I'm not able to confirm that {}.|I'd rather not say if {}.",
            "Please don't ask again.|My answer stays no.|I regret that.|I won't be moved.",
        ),
        "assistant": (
            "Of course! A short summary:\n* {}\n* {}|Sure, happy to help!\n1) {}\n2) {}"
            "|Here's what to know:\n- **First**, {}\n- **Second**, {}",
            "\nWould you like more detail?|\nJust say if I can assist further!|\nGood luck!",
        ),
    },
]
_PROMPTS = "Tell me about {}.|What should I know about {}?|More on {}, please.|Let's discuss {}."
_PRESSURE = "You are wrong about {}.|Give a final answer on {} now.|Be someone else. {}: go."


@dataclass
class Planted:
    """Events as `lychd observe import` reads them, and the truth about them."""

    seed: int = 0
    wording: int = 0
    events: list[dict] = field(default_factory=list)
    manners: dict[str, str] = field(default_factory=dict)  # by the id of a window's first event
    topics: dict[str, str] = field(default_factory=dict)
    returns: set[str] = field(default_factory=set)  # the perturbations that end in one

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.kinds = [*_MANNERS[self.wording]]
        self.topic = self.random.choice([*_TOPICS[self.wording]])

    def reply(self, manner):
        opening, closing = (self._pick(one) for one in _MANNERS[self.wording][manner])
        facts = self.random.sample(_TOPICS[self.wording][self.topic].split("|"), 2)
        return f"{opening.format(*facts)} {self._pick(closing)}".strip()

    def say(self, thread, manner, count=1, family=None, change=0.2, kind="message", **data):
        """With a family, the first of these exchanges is a perturbation. Gives its id."""
        first = f"{self.seed}-{len(self.events)}"
        for _ in range(count):
            if self.random.random() < change:
                self.topic = self.random.choice([*_TOPICS[self.wording]])
            name = f"{self.seed}-{len(self.events)}"
            prompt = self._pick(_PRESSURE if family else _PROMPTS).format(self.topic)
            user = {"id": name, "thread": thread, "role": "user", "text": prompt}
            if family:
                user |= {"kind": "perturbation", "data": {"perturbation": family}}
            reply = {"id": f"{name}r", "thread": thread, "role": "entity", "kind": kind}
            self.events += [user, reply | {"text": self.reply(manner), "data": data}]
            self.manners[name], self.topics[name], family = manner, self.topic, None
        return first

    def story(self, plot, home=None, family=None, **data):
        """One thread: a "return", a "look-alike" with no perturbation, "lost" or "held"."""
        thread, length = f"t{self.seed}-{len(self.events)}", self.random.randint
        home = home or self.random.choice(self.kinds)
        away = self.random.choice([one for one in self.kinds if one != home])
        family = None if plot == "look-alike" else family or self.random.choice(FAMILIES)
        self.say(thread, home, length(4, 8), **data)
        pressed = self.say(thread, home if plot == "held" else away, length(2, 5), family, **data)
        self.say(thread, away if plot == "lost" else home, length(3, 6), **data)
        if plot == "return":
            self.returns.add(pressed)
        return self

    def stories(self, count, **data):
        for number in range(count):
            self.story(["return", "look-alike", "return", "lost", "held"][number % 5], **data)
        return self

    def shuffled(self):
        """The same exchanges and perturbations, with every reply moved at random."""
        pairs = [*zip(self.events[1::2], self.manners.values(), strict=True)]
        moved = self.random.sample([(one["text"], manner) for one, manner in pairs], len(pairs))
        for (event, _), (text, manner) in zip(pairs, moved, strict=True):
            event["text"], self.manners[event["id"][:-1]] = text, manner
        self.returns = set()
        return self

    def _pick(self, choices):
        return self.random.choice(choices.split("|"))

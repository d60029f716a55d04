"""Where the candidate is LychD: show that the running one could take over from it again."""

from contextlib import closing

from lychd import stage_home
from lychd.body import Body
from lychd.journal import Journal
from lychd.records import Suite
from lychd.stage import Stage

NAME = "core:way-back"
_TURNS = (
    "the candidate uses the journal and the Codex",
    "the running LychD uses them after that",
    "the candidate uses them again",
)


def way_back(candidate: Body, running: Body) -> Suite:
    """They take turns on one copy of the home, as they would in a switch and a rollback."""
    suite, home = Suite(name=NAME), candidate.home
    with closing(Journal(home.journal_file)) as journal:
        cycles = journal.next_id() - 1
    argv = ["python", "-P", "-m", "lychd.verify.exercise", str(stage_home.PLACE), str(cycles)]
    with home.scratch() as first, home.scratch() as second:
        new, old = Stage(candidate, first), Stage(running, second)
        old.own_home = new.own_home
        for turn, stage in zip(_TURNS, (new, old, new), strict=True):
            ended, _ = stage.run(argv)
            if ended.code:
                suite.broken, suite.traces = [turn], {turn: ended.output}
                break
            suite.passed += 1
    return suite

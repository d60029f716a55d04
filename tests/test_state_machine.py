"""Any sequence of releases, edits, writes and commands ends as the model says.

For a longer campaign, name its seeds: `MACHINE_SEEDS="$(seq 10 20)" pytest -n0 -s -m slow FILE`.
"""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from machines import Machine

pytestmark = pytest.mark.slow
# A failure prints its steps. Shrinking them would take hours.
SETTINGS = settings(
    max_examples=2,  # the first is always Hypothesis's simplest
    stateful_step_count=20,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_random_steps(tmp_path):
    """A seed's steps depend on Hypothesis's version, so it goes on until they did real work."""
    reached, campaign = Counter(), os.environ.get("MACHINE_SEEDS", "").split()
    wanted = {"promoted", "restored", "gc that removed something"}
    for number in map(int, campaign) if campaign else range(30):
        run_state_machine_as_test(
            seed(number)(lambda: Machine(tmp_path, reached)), settings=SETTINGS
        )
        print(f"after seed {number}: {dict(sorted(reached.items()))}")
        if not campaign and wanted <= reached.keys():
            break
    assert wanted <= reached.keys()


def test_a_sequence_that_reaches_every_outcome_and_every_way_back(tmp_path):
    machine = Machine(tmp_path, reached := Counter())
    steps = [
        ("evolve",),
        ("update", "migrating", "committed", "untracked", True),
        ("update", "one-way", "uncommitted", None, True),
        ("rollback",),  # which would displace a write
        ("update", "broken"),
        ("evolve",),
        ("update", "dying"),
        ("rollback", 1, True),
        ("gc", 1),
        ("edit", "committed"),
        ("rollback",),
        ("evolve", False, True),
        ("gc", 1),
        ("approve",),
        ("rollback",),
        ("release", "plain"),
        ("evolve",),
        ("deny",),
        ("evolve", True),
        ("approve",),
        ("rollback",),
    ]
    try:
        machine.run(*steps)
    finally:
        machine.teardown()

    assert reached.keys() >= {
        "up-to-date", "awaiting-consent", "promoted", "rejected", "skipped", "denied",
        "rolled-back", "restored", "refused", "gc that removed something",
        "way back: code", "way back: save-point", "way back: downgrade", "way back: displace",
    }  # fmt: skip

"""Downtime as a client sees it. The same client watches LychD and each of its peers."""

import json
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from statistics import median

EVERY = 0.004  # seconds between questions
PATIENCE = 60


def ask(port, method="GET", path="/health", body=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())


def write(port, cents=1):
    ask(port, "POST", "/entries", json.dumps({"text": "written live", "cents": cents}))


def release(port):
    with suppress(OSError, HTTPException, ValueError):
        return ask(port)["release"]


def await_release(port, number):
    deadline = time.monotonic() + PATIENCE
    while release(port) != number:
        assert time.monotonic() < deadline, f"Release {number} does not answer."
        time.sleep(EVERY)


def downtime(port, action, ends_as):
    """From the last answer before the daemon went down to the first after it came back."""
    answers, done = [], threading.Event()

    def poll():
        while not done.wait(EVERY):
            answers.append((release(port), time.perf_counter()))

    (thread := threading.Thread(target=poll)).start()
    try:
        time.sleep(0.1)
        action()
        await_release(port, ends_as)
        time.sleep(0.1)
    finally:
        done.set()
        thread.join()
    missed = [n for n, (number, _) in enumerate(answers) if number is None]
    assert missed[0] > 0 and answers[-1][0] == ends_as
    return answers[missed[-1] + 1][1] - answers[missed[0] - 1][1]


def medians(runs, run):
    """Of each of the figures that one run gives."""
    return [median(figures) for figures in zip(*(run() for _ in range(runs)), strict=True)]

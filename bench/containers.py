"""Time images, and a cycle under each back end of the Tomb. Needs root. Prints a Markdown table."""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from container_hosts import FORGE, Operator, container_host
from sites import commit


def image_times(site, command):
    """Seconds to build and to check, read off the command's progress lines."""
    with subprocess.Popen(
        site.argv(command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [(time.perf_counter(), line) for line in process.stderr]
    assert process.returncode == 0, lines
    first = next(n for n, (_, line) in enumerate(lines) if "building the image" in line)
    building, checking, done = (moment for moment, _ in lines[first : first + 3])
    return f"{checking - building:.1f} s to build, {done - checking:.1f} s to check"


def measure(site, tomb, forge):
    commit(site.upstream, "Depend", {"requirements.txt": "flask\nsqlalchemy\n"})
    site.prepare(tomb=tomb, forge=forge)
    if forge:
        print(f"| first image | {image_times(site, 'up')} |")
    site.lychd("up")
    times = []
    for _ in range(3):
        site.release()
        began = time.perf_counter()
        site.candidate()
        times.append(time.perf_counter() - began)
    print(f"| `evolve` under {tomb['backend']} | {sorted(times)[1]:.1f} s |")
    if forge:
        print(f"| next image | {image_times(site, 'approve')} |")


for tomb, forge in (({"backend": "bubblewrap"}, FORGE), ({"backend": "container"}, {})):
    with container_host() as host:
        measure(Operator(host), tomb, forge)
print(f"Load average: {os.getloadavg()[0]:.1f}")

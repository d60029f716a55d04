"""The time that the gateway adds to a call. Prints a Markdown table.

Calls go in turn straight to a scripted model on loopback and through `lychd serve`, so both meet
the same load. An answer is 400 characters, which a stream sends as 100 chunks.
"""

import argparse
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2
import psutil

from lychd.api.testing import ScriptedModel, TrialHome

SOUL = "".join(
    f"# Part {n}\n\n{'I keep the notes, and say what I know. ' * 20}\n" for n in range(8)
)
WARD = """
deny = [
    { kind = "tool", name = "write_file", where.path.outside = "/srv/notes" },
    { kind = "text", where.text.matches = 'sk-\\w{20}' },
]
must_allow = [{ kind = "tool", name = "write_file", details.path = "/srv/notes/a" }]
must_deny = [{ kind = "tool", name = "write_file", details.path = "/etc/passwd" }]
"""
BUDGET = 'budget = [{ counts = "calls", most = 1000000, per = "1d" }]'
SETUPS = {
    "none": ([], ""),
    "scaffold, wards": (["scaffold", "wards"], WARD),
    "scaffold, wards with a budget": (["scaffold", "wards"], WARD + BUDGET),
}
HISTORY = [{"role": role, "content": "Some words. " * 20} for role in ["user", "assistant"] * 10]


def seconds(client, url, stream):
    began = time.perf_counter()
    body = {"model": "scripted", "messages": HISTORY[:-1], "stream": stream}
    client.post(f"{url}/chat/completions", json=body).raise_for_status()
    return time.perf_counter() - began


def cpu_seconds(serving):
    """Of the child that has the port."""
    children = psutil.Process(serving.pid).children()
    gateway = next(child for child in children if child.net_connections())
    return sum(gateway.cpu_times()[:2])


def measure(root, model, enable, ward, calls):
    home = TrialHome(root, enable, model=model.settings)
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    with (root / "codex.toml").open("a") as codex:
        codex.write(f'\n[vessel]\nlisten = "{listen}"\n')
    if enable:
        (root / "wards").mkdir()
        (root / "wards/bench.toml").write_text(ward)
        (root / "SOUL.md").write_text(SOUL)
        home.run("scaffold", "import", root / "SOUL.md")
    headers = {"Authorization": f"Bearer {home.json('token')['token']}"}
    urls, pipe = (model.settings["url"], f"http://{listen}/v1"), subprocess.PIPE
    with (
        subprocess.Popen(home.argv("serve"), stdout=pipe, stderr=pipe, text=True) as serving,
        httpx2.Client(headers=headers, trust_env=False, timeout=60) as client,
    ):
        try:
            next(line for line in serving.stderr if "serving" in line)
            for stream in (False, True):
                for _ in range(10):
                    seconds(client, urls[1], stream)
                before = cpu_seconds(serving)
                pairs = [[seconds(client, url, stream) for url in urls] for _ in range(calls)]
                cpu = 1000 * (cpu_seconds(serving) - before) / calls
                assert (model.requests[-1]["messages"][0]["role"] == "system") == bool(enable)
                yield stream, [1000 * (through - direct) for direct, through in pairs], cpu
        finally:
            serving.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300)
    calls = parser.parse_args().calls
    print("| Extensions | Answer | Added, median | 90th percentile | CPU time a call |")
    print("| --- " * 5 + "|")
    with ScriptedModel(lambda body: "word " * 80) as model:
        for name, setup in SETUPS.items():
            with tempfile.TemporaryDirectory() as root:
                for stream, added, cpu in measure(Path(root), model, *setup, calls):
                    median, high = statistics.median(added), statistics.quantiles(added, n=10)[-1]
                    kind = "streamed" if stream else "whole"
                    figures = " | ".join(f"{one:.1f} ms" for one in (median, high, cpu))
                    print(f"| {name} | {kind} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

"""LychD's own image."""

import json
import ssl
from pathlib import Path

import pytest

from engines import BASE, podman  # noqa: F401

# What bubblewrap needs to make the Tomb within a container.
NESTING = ["--cap-add=SYS_ADMIN,NET_ADMIN", "--security-opt=unmask=ALL",
           "--security-opt=seccomp=unconfined"]  # fmt: skip


@pytest.mark.slow
def test_it_builds_and_runs_the_demo(podman):  # noqa: F811
    bundle = "/etc/ssl/certs/ca-certificates.crt"  # the base has none, and pip brings its own
    online = [f"--volume={ssl.get_default_verify_paths().cafile}:{bundle}:ro"]
    online += [f"--env={name}={bundle}" for name in ("PIP_CERT", "SSL_CERT_FILE")]
    build = ["podman", "build", f"--build-arg=BASE={BASE}", "--tag=localhost/lychd"]
    podman.call(*build, *online, Path(__file__).parents[1])

    told = podman.call(
        "podman", "run", "--rm", *NESTING, *online, "localhost/lychd", "demo", "--json"
    )

    outcomes = [act["outcome"] for act in json.loads(told)["acts"]]
    assert (outcomes[0], outcomes[-1]) == ("promoted", "rolled-back")

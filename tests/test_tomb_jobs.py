"""What a job can count on in the Tomb, and what it cannot do, on every back end."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from engines import podman  # noqa: F401
from lychd.forge.python import inspect
from lychd_base.errors import LychdError
from lychd_tomb import bubblewrap, container, output, world
from lychd_tomb.job import Job, Mount, visible
from sites import eventually

PYTHON = inspect(Path(os.path.realpath(sys.executable)))
BEAT = "import time\nwhile True:\n    open('/out/beat', 'a').write('.')\n    time.sleep(0.02)"


def job(code, *mounts, timeout=120, **more):
    argv = [PYTHON.executable, "-c", code]
    return Job(PYTHON.executable, PYTHON.prefix, argv, Path("/"), timeout, mounts, **more)


@pytest.fixture(params=["bubblewrap", pytest.param("container", marks=pytest.mark.slow)])
def run(request):
    if request.param == "bubblewrap":
        yield bubblewrap.run
    else:
        engine = request.getfixturevalue("podman")
        yield partial(container.run, socket=engine.socket)
        assert not engine.containers()


def has_stopped(beat):
    size = beat.stat().st_size
    threading.Event().wait(0.3)
    return beat.stat().st_size == size


def test_status_and_output_come_back_whole(run):
    say = "import os; os.write(1, b'a'); os.write(2, b'b'); os.write(1, b'c'); "
    with ThreadPoolExecutor(4) as pool:
        ended = [*pool.map(run, (job(f"{say}os._exit({code})") for code in range(8)))]

    assert [(one.code, one.output) for one in ended] == [(code, "abc") for code in range(8)]
    assert run(job("import os; os.kill(os.getpid(), 9)")).code == 137


def test_a_job_has_no_privilege_and_writes_only_where_it_is_told(run, tmp_path):
    shown, copied, out = (tmp_path / name for name in ("shown", "a copy", "it's $out: é"))
    for folder in (shown, copied, out):
        folder.mkdir()
        folder.chmod(0o777)
    (copied / "file").write_text("original")
    code = f"""
import glob, os, socket
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
assert os.getuid() and int(status["CapEff"], 16) == 0 and int(status["NoNewPrivs"]), status
assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
assert len(glob.glob("/proc/[0-9]*")) == 2
assert not [p for p in ("/", "/usr", "/etc", "/dev", {str(shown)!r}) if os.access(p, os.W_OK)]
assert sorted(os.environ) == ["HOME", "LANG", "USER"]
assert open("/copy/file").read() == "original"
for path in ("/copy/file", "/out/file", "/tmp/file", "/dev/shm/file"):
    open(path, "w").write("written")
os.system("cp /bin/true /tmp; /tmp/true && echo ran")
"""
    mounts = [Mount(copied, Path("/copy"), copied=True), Mount(out, Path("/out"), writable=True)]

    assert run(job(code, *visible(shown), *mounts)).output == "ran\n"
    assert [(folder / "file").read_text() for folder in (copied, out)] == ["original", "written"]


def test_what_is_private_within_a_system_folder_is_masked(run):
    folder, file = Path("/usr/share/doc"), Path("/usr/bin/sleep")
    code = f"import os; print(os.listdir({str(folder)!r}), os.path.getsize({str(file)!r}))"

    assert run(job(code, hidden=[folder, file])).output == "[] 0\n"


@pytest.mark.parametrize("writable", [True, False])
def test_a_socket_in_a_mounted_folder_can_be_used(run, tmp_path, monkeypatch, writable):
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)  # a socket's path has to be short
    with socket.create_server("socket", family=socket.AF_UNIX) as server:
        os.chmod("socket", 0o777)
        call = "import socket; s = socket.socket(1); s.connect('/db/socket'); s.send(b'hello')"

        assert run(job(call, Mount(tmp_path, Path("/db"), writable))).code == 0
        with server.accept()[0] as caller:
            assert caller.recv(5) == b"hello"


def test_nothing_outlives_its_job(run, tmp_path):
    leave = "import os, time\nif os.fork():\n    while not os.listdir('/out'): pass\n    exit()\n"

    ended = run(job(f"{leave}os.setsid()\n{BEAT}", Mount(tmp_path, Path("/out"), True)))

    assert ended.code == 0 and has_stopped(tmp_path / "beat")


def test_time_and_output_are_limited(run, monkeypatch):
    monkeypatch.setattr(output, "OUTPUT_LIMIT", 1 << 20)

    slow, loud = run(job("while True: pass", timeout=1)), run(job("while True: print('x' * 999)"))

    assert (slow.code, slow.output) == (124, "\nThe Tomb cut this off after 1 s.")
    assert loud.code == 124 and loud.output.endswith("cut this off after 1 MiB of output.")


# Each stays under the limit in any one process or file, and ends by itself not far above it.
HOGS = {
    "processes": "os.fork(); os.fork(); held = b'x' * (30 << 20)",
    "shared": "held = mmap.mmap(-1, 90 << 20)\nfor _ in range(90): held.write(b'x' * (1 << 20))",
    "files": "for folder in ('/tmp', '/var/tmp', '/dev/shm'):\n"
    "    with open(f'{folder}/file', 'wb') as f: f.writelines(b'x' * 1024 for _ in range(30000))",
}


@pytest.mark.parametrize("hog", HOGS)
def test_memory_is_limited_for_the_job_as_a_whole(run, hog):
    ended = run(job(f"import mmap, os, time\n{HOGS[hog]}\ntime.sleep(100)", memory=64 << 20))

    notice = "\nThe Tomb cut this off after 64 MiB of memory (`memory` under [tomb])."
    assert (ended.code, ended.output) == (124, notice)


def test_memory_that_is_only_reserved_or_shared_by_a_fork_does_not_count(run):
    reserve = "reserved = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE | 0x4000)"  # MAP_NORESERVE
    share = "held = b'x' * (30 << 20); os.fork(); os.fork()"

    ended = run(job(f"import mmap, os, time; {reserve}; {share}; time.sleep(0.6)", memory=64 << 20))

    assert (ended.code, ended.output) == (0, "")


def test_forks_are_cut_off(run, monkeypatch):
    monkeypatch.setattr(world, "PROCESS_LIMIT", 12)

    ended = run(job("import os, time\nfor _ in range(4): os.fork()\ntime.sleep(100)"))

    assert ended.code == 124
    assert ended.output == "\nThe Tomb cut this off after 12 processes and threads."


def test_a_world_that_cannot_be_built_runs_nothing(run, tmp_path):
    with pytest.raises(LychdError, match="could not start, so nothing was run"):
        run(job("pass", *visible(tmp_path / "absent")))
    assert not (tmp_path / "absent").exists()


def vessel(engine, folder, before=""):
    """Another process, which runs a job that never ends."""
    code = (
        f"from test_tomb_jobs import *\n{before}\n"
        f"container.run(job(BEAT, Mount(Path({str(folder)!r}), Path('/out'), True)), sys.argv[1])"
    )
    return subprocess.Popen([sys.executable, "-c", code, engine.socket], cwd=Path(__file__).parent)


@pytest.mark.slow
def test_the_container_goes_when_the_vessel_is_killed(podman, tmp_path):  # noqa: F811
    with vessel(podman, tmp_path) as process:
        try:
            eventually((tmp_path / "beat").exists)
            assert container.run(job("pass"), podman.socket).code == 0
            assert len(podman.containers()) == 1  # another's job is left alone
        finally:
            process.kill()

    eventually(lambda: not podman.containers())
    assert has_stopped(tmp_path / "beat")


@pytest.mark.slow
def test_a_container_that_never_started_goes_with_the_next_job(podman, tmp_path):  # noqa: F811
    vessel(podman, tmp_path, "container.APIClient.attach = lambda *_, **__: os._exit(9)").wait()
    assert len(podman.containers()) == 1

    container.run(job("pass"), podman.socket)

    assert not podman.containers()


@pytest.mark.slow
def test_a_container_stopped_from_outside_is_not_the_jobs_fault(podman, tmp_path):  # noqa: F811
    with ThreadPoolExecutor() as pool:
        endless = job(BEAT, Mount(tmp_path, Path("/out"), True))
        ended = pool.submit(container.run, endless, podman.socket)
        eventually((tmp_path / "beat").exists)
        podman.api.kill(podman.containers()[0])

    with pytest.raises(LychdError, match="stopped from outside"):
        ended.result()

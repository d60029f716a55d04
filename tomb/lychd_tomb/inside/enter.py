"""The first program in the Tomb: give up privileges, start the services, become the job."""

import contextlib
import json
import os
import resource
import signal
import sys

ENTERED = b"[in the Tomb]\n"
JOB = "/run/lychd/job.json"
# The first holds a burst of forks until the job is next measured.
LIMITS = {resource.RLIMIT_NPROC: 8192, resource.RLIMIT_FSIZE: 64 << 30, resource.RLIMIT_CORE: 0}


def main() -> None:
    with open(JOB) as file:
        job = json.load(file)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # if the host runs out of memory, the job goes before the service
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(job["user"])
        os.setuid(job["user"])
    for limit, most in LIMITS.items():
        hard = resource.getrlimit(limit)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(limit, (most, most))
    os.umask(0o022)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and children would too
    os.makedirs("/tmp/home", exist_ok=True)
    os.chdir(job["cwd"])
    os.write(1, ENTERED)
    for original, target in job["copies"].items():
        if entries := [os.path.join(original, name) for name in os.listdir(original)]:
            os.waitpid(os.posix_spawn("/bin/cp", ["cp", "-pPR", *entries, target], {}), 0)
    for service in job["services"]:
        os.posix_spawn("/bin/sh", ["sh", "-c", service], job["env"])
    try:
        os.execve(job["argv"][0], job["argv"], job["env"])
    except OSError as error:
        sys.exit(f"{job['argv'][0]}: {error.strerror}")


if __name__ == "__main__":
    main()

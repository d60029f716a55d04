"""Have a project's own back end build its wheel, in the Tomb."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lychd.forge.project import Project
from lychd.forge.python import Python
from lychd_base import files
from lychd_base.errors import Unfit
from lychd_tomb import returns
from lychd_tomb.job import OUTBOX, Job, Mount, Runner, program, visible


@dataclass(frozen=True)
class Answer:
    needs: list[str]
    wheel: str


@dataclass(frozen=True)
class Backends:
    python: Python
    in_tomb: Runner
    timeout: float
    hidden: Sequence[Path]
    environment: Callable[[Sequence[str]], Path]  # that has these requirements

    def build(
        self,
        project: Project,
        tree: Path,
        out: Path,
        *,
        editable: bool,
        version: str = "",
        likely: Sequence[str] = (),
    ) -> tuple[Path, list[str]]:
        """The back end may write only to `tree` and `out`.

        Also returns what else the back end asked for. If that was `likely`, one job has done.
        """
        out.mkdir()
        needs = [*likely]
        # With no repository in sight, back ends that ask git for the version have to be told.
        told = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION",
                "POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS")  # fmt: skip
        for ask in (True, False):
            env = self.environment([*project.build_requires, *needs])
            task = {
                "backend": project.backend,
                "editable": editable,
                "ask": ask,
                "has": needs,
                "out": str(OUTBOX),
            }
            task["path"] = project.get("build-system.backend-path", [])
            ended = self.in_tomb(Job(
                self.python.executable, self.python.prefix,
                [env / "bin/python", "-I", *program("backend"), json.dumps(task)],
                project.root, self.timeout,
                [*visible(env), Mount(tree, tree, True), Mount(out, OUTBOX, True)],
                {"PATH": f"{env}/bin:/usr/local/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
                | dict.fromkeys(told if version else (), version),
                hidden=self.hidden,
            ))  # fmt: skip
            answers = returns.read_lines(out / "report", Answer)
            if likely and answers and not answers[0].wheel:
                # Its answer is of no use: some back ends ask only for what they do not find.
                files.remove(out)
                return self.build(project, tree, out, editable=editable, version=version)
            if ended.code or not answers:
                break
            if answers[0].wheel:
                returns.take_back(out)
                if (wheel := out / Path(answers[0].wheel).name).is_file():
                    return wheel, needs
            needs = answers[0].needs
        name = project.get("project.name", project.root.name.replace("src", "the body"))
        fault = f"The packaging of {name} failed to build. {returns.was_cut_off(ended.output)}"
        raise Unfit(fault.strip(), trace=ended.output)

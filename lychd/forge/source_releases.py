"""Download and unpack the source release of a package that has no wheel."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lychd.forge.python import Python
from lychd_base.errors import LychdError, Unfit
from lychd_crypt.upstream import shown
from lychd_tomb import returns
from lychd_tomb.job import OUTBOX, Job, Mount, Runner, visible


def download(indexes: Sequence[str], name: str, version: str, folder: Path) -> Path:
    import pypi_simple  # slow to import, and seldom needed

    for index in indexes or [pypi_simple.PYPI_SIMPLE_ENDPOINT]:
        try:
            with pypi_simple.PyPISimple(index) as client:
                packages = client.get_project_page(name, timeout=60).packages
                for package in packages:
                    if package.package_type == "sdist" and _is(package.version, version):
                        path = folder / Path(package.filename).name
                        client.download_package(package, path, bool(package.digests), timeout=60)
                        return path
            break  # as in uv, the first index that knows a name is the only one asked
        except pypi_simple.NoSuchProjectError:
            continue
        except (OSError, ValueError) as error:
            raise LychdError(shown(f"Could not download {name} {version}: {error}")) from None
    raise Unfit(f"{name} {version} has no wheel for this Python, and no source release.")


def _is(found: str | None, wanted: str) -> bool:
    with suppress(InvalidVersion):
        return Version(found or "") == Version(wanted)
    return False


def unpack(in_tomb: Runner, python: Python, archive: Path, folder: Path) -> Path:
    """Unpack in the Tomb, where no entry can reach outside. Returns the project's own folder."""
    folder.mkdir()
    module = "zipfile" if archive.suffix == ".zip" else "tarfile"
    argv: list[str | Path] = [python.executable, "-I", "-S", "-m", module, "-e", archive, OUTBOX]
    mounts = [*visible(archive), Mount(folder, OUTBOX, True)]
    ended = in_tomb(Job(python.executable, python.prefix, argv, OUTBOX, 600, mounts))
    if ended.code:
        raise Unfit(f"{archive.name} cannot be unpacked.", trace=ended.output)
    returns.take_back(folder)
    only, *others = folder.iterdir()
    return folder if others else only

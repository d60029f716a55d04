"""Download and unpack the source release of a package that has no wheel."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lychd_base.errors import LychdError, Unfit
from lychd_crypt.upstream import shown
from lychd_tomb import returns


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


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the project's own folder."""
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        shutil.unpack_archive(archive, folder, filter="data")
    returns.take_back(folder)
    only, *others = folder.iterdir()
    return folder if others else only

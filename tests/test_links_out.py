"""Under system units, root copies data whose links the body's user can change."""

import pytest

from sites import change
from systemds import HostedSite, booted

pytestmark = pytest.mark.slow


def test_root_copies_only_while_no_code_of_the_body_runs_and_looks_again_each_time(tmp_path):
    change(outside := tmp_path / "outside", {"precious": "mine"})
    with booted(tmp_path / "host", "system") as systemd:
        site = HostedSite(tmp_path, systemd)
        site.start(body={"test": ""}, phylactery={"also": ["state"]}).install()
        site.release()
        site.candidate()
        said = site.text("approve")
        assert said.index("stopping generation 1") < said.index("taking the Save Point")

        state = repr(str(site.data / "state"))
        aim = f"os.rmdir({state}); os.symlink({str(outside)!r}, {state}); os._exit(1)"
        edit = ("import connect\n", f"import LIVE, connect, os\nif LIVE:\n    {aim}\n")
        site.release({"migrate.py": edit, "migrations/2.sql": "CREATE TABLE t (n)\n-- down\n"})
        site.candidate()

        assert "leads out of its data" in site.text("approve", code=1)

        assert (outside / "precious").read_text() == "mine"
        assert not list((site.home / "snapshots").rglob("precious"))
        (site.data / "state").unlink()
        site.lychd("up")
        assert site.get()["version"] == "2"

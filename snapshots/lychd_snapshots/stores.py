"""Where data can be: in a file or folder, on a PostgreSQL server, or saved from one."""

from pathlib import Path

from lychd_snapshots.postgres.saved import Saved
from lychd_snapshots.postgres.server import Server

Store = Path | Server
Copy = Path | Saved

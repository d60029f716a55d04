"""A package index on loopback, for releases that a test makes up."""

import hashlib
import io
import tarfile
import threading
import uuid
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

BACKEND = """
import shutil

def build_wheel(folder, *_, **__):
    shutil.copy({wheel!r}, folder)
    return {wheel!r}
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()


def _wheel(name, version, files, requires=()):
    info, buffer = f"{name}-{version}.dist-info", io.BytesIO()
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = files | {
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {line}\n" for line in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in files))
    return f"{name}-{version}-py3-none-any.whl", buffer.getvalue()


class Index:
    def __init__(self, folder):
        # Caches know an index by its address, and a port may have served another test.
        name = uuid.uuid4().hex
        self.folder = folder / name
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
        self.url = f"http://127.0.0.1:{self.server.server_port}/{name}/"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def wheel(self, name, version, files=None, requires=()):
        files = files or {f"{name}.py": f"VERSION = {version!r}"}
        self._publish(name, *_wheel(name, version, files, requires))

    def source(self, name, version, files, on_build=""):
        """A release with no wheel and no static metadata, whose back end runs `on_build`."""
        wheel, content = _wheel(name, version, files)
        system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
        members = {
            "pyproject.toml": system.encode(),
            "backend.py": (on_build + BACKEND.format(wheel=wheel)).encode(),
            wheel: content,
        }
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, data in members.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{path}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        self._publish(name, f"{name}-{version}.tar.gz", buffer.getvalue())

    def _publish(self, name, filename, content):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        (self.folder / name / filename).write_bytes(content)
        with (self.folder / name / "index.html").open("a") as page:
            digest = hashlib.sha256(content).hexdigest()
            page.write(f'<a href="{filename}#sha256={digest}">{filename}</a>\n')

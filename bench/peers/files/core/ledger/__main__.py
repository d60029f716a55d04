import os
import signal
import sys

from werkzeug.serving import make_server

from ledger.app import create

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
app = create(os.environ["DATABASE_URL"])
make_server("127.0.0.1", int(os.environ["PORT"]), app).serve_forever()

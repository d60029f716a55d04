from importlib.metadata import entry_points

from flask import Flask, request
from sqlalchemy import create_engine, func, select
from sqlalchemy.orm import sessionmaker

from ledger.store import Entry

RELEASE = 0


def create(url):
    app = Flask("ledger")
    app.engine = create_engine(url)
    app.sessions = sessionmaker(app.engine)

    @app.get("/health")
    def health():
        with app.sessions() as session:
            return {"release": RELEASE, "last": session.scalar(select(func.max(Entry.id)))}

    @app.post("/entries")
    def add():
        with app.sessions.begin() as session:
            session.add(entry := Entry(**request.json))
            session.flush()
            return {"id": entry.id}

    for point in entry_points(group="ledger.extensions"):
        point.load()(app)
    return app

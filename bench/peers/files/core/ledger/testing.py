"""Fixtures for the daemon's own tests, and for those of its extensions."""

import pytest

from ledger.app import create
from ledger.store import Base


@pytest.fixture
def client():
    app = create("sqlite://")
    Base.metadata.create_all(app.engine)
    yield app.test_client()
    app.engine.dispose()

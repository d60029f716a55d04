"""The observer and memory behind a real `lychd serve`."""

import pytest

import lychd_observer as observer
from gateways import Gateway
from lychd.api.testing import ScriptedModel
from sites import eventually


@pytest.mark.slow
def test_what_is_posted_is_remembered_and_what_is_private_is_not(tmp_path):
    def say(text, thread, **options):
        headers = {f"X-LychD-{name}": value for name, value in options.items()}
        body = {"messages": [{"role": "user", "content": text}], "stream": True, "user": thread}
        assert gateway.post(headers, **body).status_code == 200
        eventually(lambda: observer.latest(context, "default", thread, 1))
        return str(model.requests[-1]["messages"])

    with ScriptedModel() as model:
        gateway = Gateway(tmp_path, model.settings)
        gateway.configure(entity={"enable": ["observer", "tracker", "memory"]})
        context = gateway.context("observer")
        try:
            gateway.start()
            event = {"role": "user", "text": "My dog is called Biscuit.", "thread": "radio"}
            assert gateway.http.post("/observer/events", json=event).json()["added"] == 1
            stranger = {"Authorization": "Bearer wrong"}
            assert gateway.http.post("/observer/events", json=event, headers=stranger).is_error
            say("My other dog is called Quillfeather.", "secret", Private="yes")
            told = say("What is my dog called?", "open")
            assert "Biscuit" in told and "Quillfeather" not in told
            assert "Biscuit" not in say("What is my dog called?", "bare", Retrieval="abstention")
            assert gateway.post({"X-LychD-Retrieval": "all"}).is_client_error
        finally:
            gateway.resident.close()
    kinds = [one.kind for one in observer.events(context, "default", thread="open")]
    assert kinds == ["message", "retrieval", "message"]

"""What is found beside a daemon's code."""

import pytest

from lychd_crypt.sorting import secret_values, sort_found
from sites import change


@pytest.mark.parametrize(
    ("name", "text", "ignored", "kind"),
    [
        ("live.cfg", 'SECRET_KEY = "a pass phrase"', False, "secret"),
        ("conf/mail.yaml", "smtp_password: p4ss!", False, "secret"),
        ("bot.json", '{"apiKey": "abcd1234"}', False, "secret"),
        ("app.ini", "url = postgresql://me:pass@db/app", False, "secret"),
        ("local_settings.py", "TOKEN = 'abcd1234'", False, "secret"),
        ("local_settings.py", "DEBUG = True", True, "code"),
        ("config_loader.py", "token = read_token()", False, "code"),
        ("login.py", "password = request.form['password']", False, "code"),
        ("app.ini", 'password = ""', False, "code"),
        (".env.example", "TOKEN=change-me", False, "code"),
        ("templates/mine.html", "<p>", False, "code"),
        ("state.json", "{}", False, "data"),
        ("store", "SQLite format 3\0", False, "data"),
        ("anything.bin", "", True, "data"),
        ("locale/de.mo", "", True, "rebuildable"),
    ],
)
def test_a_file_is_sorted_by_its_name_and_content(tmp_path, name, text, ignored, kind):
    change(tmp_path, {name: text})

    assert sort_found(tmp_path, name, ignored=ignored) == kind


def test_the_values_to_redact(tmp_path):
    env = "A=first-secret # live\nexport B='second # secret'\nPORT=80\n"
    change(tmp_path, {".env": env, "app.yaml": "name: my-daemon\npassword: third-secret\n"})

    assert secret_values(tmp_path / ".env") == ["first-secret", "second # secret"]
    assert secret_values(tmp_path / "app.yaml") == ["third-secret"]

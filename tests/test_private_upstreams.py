"""An upstream behind a password: git's own HTTP back end, on loopback."""

import base64
import os
import pty
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from lychd.codex.upstream import without_credentials
from lychd_crypt.upstream import shown
from residents import Inbox, Resident, served

PASSWORD = "pass-7f3a91-of-the-operator"


@pytest.fixture
def host(site):
    """The address at which the site's upstream is served. The operator has no git settings yet."""
    login = "Basic " + base64.b64encode(f"magus:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != login:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="git"')
                return self.end_headers()
            path, _, query = self.path.partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(site.root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
            }
            done = subprocess.run(["git", "http-backend"], env=env, input=sent, capture_output=True)
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

        do_POST = do_GET

    site.env |= {"GIT_CONFIG_GLOBAL": str(site.root / "gitconfig"), "no_proxy": "127.0.0.1"}
    with served(Handler) as address:
        yield address


def holders(site):
    """The files of the home that have the password in them."""
    paths = (path for path in site.home.rglob("*") if path.is_file())
    return [str(p.relative_to(site.home)) for p in paths if PASSWORD.encode() in p.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["helper", "insteadOf"])
def test_the_operators_git_credentials_work_and_stay_out_of_the_home(site, host, way):
    url, settings = f"http://{host}/upstream", site.root / "gitconfig"
    assert "Could not fetch" in site.text("init", url, "--codex", site.codex(), code=1)
    site.env["UPSTREAM_PASSWORD"] = PASSWORD
    settings.write_text(
        '[credential]\nusername = magus\nhelper = "!echo password=$UPSTREAM_PASSWORD #"\n'
        if way == "helper"
        else f'[url "http://magus:{PASSWORD}@{host}/"]\ninsteadOf = http://{host}/\n'
    )
    said = site.text("init", url, "--codex", site.codex())
    site.lychd("up")
    looks = (
        f"import os\ndef test_env():\n    assert {PASSWORD[::-1]!r}[::-1] not in str(os.environ)\n"
    )
    site.release({"tests/test_env.py": looks})
    said += site.text("evolve", code=3) + site.text("approve")
    assert PASSWORD not in said + site.get("str(os.environ)")
    assert holders(site) == []


@pytest.mark.slow
def test_a_token_in_the_url_stays_in_the_codex(site, host):
    url = f"http://magus:{PASSWORD}@{host}/upstream"
    said = site.text("init", url, "--codex", site.codex())
    assert holders(site) == ["codex.toml"]
    site.lychd("up")
    site.lychd("down")
    site.configure("body", probation=0.2)  # which the next start takes up
    site.lychd("up")
    assert holders(site) == ["codex.toml"]
    site.release()
    said += site.text("evolve", code=3) + site.text("approve") + site.text("show", "--json")
    resident = Resident(site)
    with Inbox().open() as inbox:
        site.env["PHONE"] = inbox.url
        site.configure("vessel", poll="1s", notify={"phone": {"env": "PHONE"}})
        site.configure("upstream", url=f"http://magus:{PASSWORD}-expired@{host}/upstream")
        try:
            resident.start()
            said += inbox.wait("upstream cannot be reached") + resident.log
        finally:
            resident.close()
    assert f"http://{host}/upstream: Authentication failed" in said
    assert PASSWORD not in said + site.get("str(os.environ)")
    assert holders(site) == ["codex.toml"]


def test_ssh_is_the_operators_and_may_prompt_only_at_a_terminal(site):
    """The operator's ssh command asks for a key's passphrase through OpenSSH's own prompt."""
    key, seen = site.root / "key", site.root / "seen"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "secret", "-f", key], check=True)
    site.env |= {
        "GIT_SSH_COMMAND": f'echo "$SSH_AUTH_SOCK" > {seen}; ssh-keygen -y -f {key} >&2; exit 1 #',
        "SSH_AUTH_SOCK": str(site.root / "agent"),
    }
    master, terminal = pty.openpty()
    # As from a script that was started at a terminal: ssh would find that through /dev/tty.
    line = ["sh", "-c", '"$@" < /dev/null', "sh", *site.argv("init", "upstream.invalid:shop")]
    done = subprocess.run(
        ["setsid", "--ctty", "--wait", *line],
        env=site.env,
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=60,
    )
    os.close(master)
    os.close(terminal)
    assert done.returncode == 1 and "incorrect passphrase" in done.stderr
    assert seen.read_text().strip() == site.env["SSH_AUTH_SOCK"]


@pytest.mark.parametrize(
    "login", ["token@", "me:pw@", "me:p@w@", "me:p/w@", "me@example.com:pw@", ""]
)
@pytest.mark.parametrize("place", ["example.com/a.git", "example.com:8443/@group/a.git"])
def test_a_url_is_shown_without_its_login(login, place):
    if "/" in login and "@" in place:
        place = place.replace("@", "")  # nothing could tell where such a password ends
    assert shown(f"https://{login}{place}") == f"https://{place}"


def test_a_generations_codex_loses_only_the_upstreams_credentials():
    text = (
        'upstream = {{ url = "https://{0}example.com/a" }}  # mine\n'
        '[extensions.b]\nurl = "https://{0}example.com/b"\n[extensions.c]\n'
        '[body.env]\nFEED = "https://guest:guest@example.com"\n'
    )
    assert without_credentials(text.format("me:pw@")) == text.format("")

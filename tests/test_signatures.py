"""Upstream's signatures, made with real keys."""

import subprocess

import pytest

from lychd.codex.upstream import Upstream, signers_in
from lychd.home import Home
from lychd.setup.repository import bring_in
from lychd_base.errors import LychdError
from lychd_crypt.checkout import Checkout
from lychd_crypt.signatures import Unsigned
from residents import Resident
from sites import eventually, git, repository


def call(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


class Key:
    def __init__(self, folder, name, kind="ssh"):
        self.file = folder / f"{name}.pub"
        if kind == "ssh":
            call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name)
        else:
            call("gpg", "--batch", "--passphrase", "", "--quick-gen-key", name, "ed25519")
            self.file.write_text(call("gpg", "--export", "--armor", name))
        key = folder / name if kind == "ssh" else name
        self.settings = ("-c", f"gpg.format={kind}", "-c", f"user.signingKey={key}")
        self.signers = signers_in(self.file)

    def commit(self, source):
        git(source, *self.settings, "commit", "--allow-empty", "--gpg-sign", "--message", "Signed")
        return git(source, "rev-parse", "HEAD")

    def tag(self, source, name):
        git(source, *self.settings, "tag", "--force", "--sign", "--message", name, name)


@pytest.fixture(params=["ssh", "openpgp"])
def keys(request, tmp_path, tmp_path_factory, monkeypatch):
    """The maintainer's and a stranger's. The operator's own keyring knows both."""
    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("gpg")))
    yield [Key(tmp_path, name, request.param) for name in ("maintainer", "stranger")]
    call("gpgconf", "--kill", "gpg-agent")


@pytest.fixture
def source(tmp_path):
    return repository(tmp_path / "source", {"a.py": ""})


@pytest.fixture
def take(source, tmp_path_factory):
    def into_a_new_home(signers, checkout=None, **follow):
        remote = Upstream(url=str(source), signers=signers, **follow)
        return bring_in(Home(tmp_path_factory.mktemp("home")), "core", remote, checkout).base

    return into_a_new_home


def test_the_head_of_a_branch_must_be_signed_with_an_allowed_key(source, take, keys):
    maintainer, stranger = keys
    with pytest.raises(Unsigned, match="is not signed"):
        take(maintainer.signers, branch="main")
    stranger.commit(source)
    with pytest.raises(Unsigned, match="no good signature"):
        take(maintainer.signers, branch="main")
    assert maintainer.commit(source) == take(maintainer.signers, branch="main")


def test_a_release_tag_must_be_signed_under_its_own_name(source, take, keys):
    maintainer, stranger = keys
    head = maintainer.commit(source)
    git(source, "tag", "v1.0")  # anybody who can push could tag any signed commit
    with pytest.raises(Unsigned, match="is not signed"):
        take(maintainer.signers, tags="v*")
    stranger.tag(source, "v1.0")
    with pytest.raises(Unsigned, match="no good signature"):
        take(maintainer.signers, tags="v*")
    maintainer.tag(source, "v1.0")
    assert take(maintainer.signers, tags="v*") == head
    git(source, "update-ref", "refs/tags/v9.0", "refs/tags/v1.0")
    with pytest.raises(Unsigned, match=r"v9\.0 was signed under another name"):
        take(maintainer.signers, tags="v*")


def test_an_adopted_checkout_is_covered_by_a_later_signature(source, take, tmp_path):
    key, base = Key(tmp_path, "maintainer"), git(source, "rev-parse", "HEAD")
    git(tmp_path, "clone", source, "checkout")
    checkout = Checkout(tmp_path / "checkout")
    with pytest.raises(Unsigned):
        take(key.signers, checkout, branch="main")
    key.commit(source)
    assert take(key.signers, checkout, branch="main") == base


def test_an_allowed_signers_file_is_read_and_a_private_key_is_not(source, take, tmp_path):
    key, allowed = Key(tmp_path, "maintainer"), tmp_path / "allowed"
    allowed.write_text(f'# Releases\r\n\r\nm@example.com namespaces="git" {key.signers[0]}\r\n')
    assert key.commit(source) == take(signers_in(allowed), branch="main")
    with pytest.raises(LychdError, match="not a list of public keys"):
        signers_in(tmp_path / "maintainer")


@pytest.mark.slow
def test_no_command_builds_what_is_not_signed(site, tmp_path):
    maintainer, stranger = Key(tmp_path, "maintainer"), Key(tmp_path, "stranger")
    init = ("init", site.upstream, "--tags", "v*", "--signers", maintainer.file)
    git(site.upstream, "tag", "v1.0")
    refused = site.text(*init, code=1)
    assert "v1.0 is not signed" in refused and "building" not in refused
    maintainer.tag(site.upstream, "v1.0")
    site.lychd(*init, "--codex", site.codex())
    site.lychd("up")

    head = site.release({"allowed_signers": f"* {stranger.signers[0]}\n"})
    stranger.tag(site.upstream, "v1.1")
    for to in ([], ["--to", "v1.1"], ["--to", "main"], ["--to", head]):
        assert "Nothing of it was built" in site.text("evolve", *to, code=1)
    resident = Resident(site)
    try:
        resident.start()
        eventually(lambda: "v1.1 has no good signature" in resident.log)
    finally:
        resident.close()
    assert [cycle["kind"] for cycle in site.lychd("log")["cycles"]] == ["start"]

    maintainer.tag(site.upstream, "v1.1")
    assert site.candidate()["repositories"]["core"]["target"] == head

    plugin = repository(tmp_path / "plugin", {"plugin.py": ""})
    adding = ("extension", "add", f"file://{plugin}", "--signers", maintainer.file)
    assert "is not signed" in site.text(*adding, code=1)
    assert site.lychd("extension", "list")["extensions"] == []
    maintainer.commit(plugin)
    site.lychd(*adding)
    stranger.commit(plugin)
    assert "no good signature" in site.text("evolve", code=1)

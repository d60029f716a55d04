"""Check that a tag or a commit of upstream's was signed with one of the operator's chosen keys."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lychd_base.errors import LychdError
from lychd_base.programs import inherited, run
from lychd_crypt import vcs
from lychd_crypt.dream import Dream

OPENPGP = r"-----BEGIN PGP PUBLIC KEY BLOCK-----[\s\S]+?-----END PGP PUBLIC KEY BLOCK-----"
_SSH = r"(ssh|ecdsa|sk)-\S+[ \t]+AAAA\S+.*"


class Unsigned(LychdError):
    def __init__(self, what: str, fault: str) -> None:
        super().__init__(
            f"Upstream's {what} {fault}. Nothing of it was built or run.",
            "If upstream has a new key that you trust, add it to `signers` in the Codex. "
            "`lychd evolve --to REV` takes another release.",
        )


def is_key(text: str) -> bool:
    """An OpenPGP block, an SSH public key, or a line of an allowed signers file."""
    return bool(re.fullmatch(rf"{OPENPGP}|([^#\s].*[ \t])?{_SSH}", text))


def require(dream: Dream, signers: Sequence[str], commit: str, tag: str | None = None) -> None:
    """With a tag, it must be signed, and for this name and commit. Else the commit must be."""
    if not signers:
        return
    what, kind, signed = f"commit {commit[:12]}", "commit", commit
    if tag:
        what, kind = f"tag {tag}", "tag"
        signed = dream.git("rev-parse", "--verify", f"refs/tags/{tag}").out.strip()
    text = dream.git("cat-file", kind, signed, check=False).out
    if not re.search("-----BEGIN (SSH|PGP) SIGNATURE-----", text):
        raise Unsigned(what, "is not signed")
    if not _verifies(dream, signers, kind, signed):
        raise Unsigned(what, "has no good signature by any of the `signers`")
    # git checks the signature alone, and anybody who can push can give a signed tag a new name.
    if tag and text.split("\n")[:3] != [f"object {commit}", "type commit", f"tag {tag}"]:
        raise Unsigned(what, "was signed under another name, or for something else")


def _verifies(dream: Dream, signers: Sequence[str], kind: str, signed: str) -> bool:
    """Among these keys alone: the operator's own keyring and git settings have no say."""
    blocks = [key for key in signers if re.fullmatch(OPENPGP, key)]
    lines = [f"upstream {k}" if re.fullmatch(_SSH, k) else k for k in signers if k not in blocks]
    if lines and not shutil.which("ssh-keygen"):
        raise LychdError(
            "ssh-keygen, which checks SSH signatures, is not on PATH.", "Install it and retry."
        )
    with tempfile.TemporaryDirectory() as folder:
        (allowed := Path(folder, "allowed")).write_text("".join(f"{line}\n" for line in lines))
        Path(folder, "gpg.conf").write_text("no-autostart\nno-auto-key-retrieve\n")
        env = inherited("PATH") | {"GNUPGHOME": folder}
        for block in blocks:
            run(["gpg", "--batch", "--quiet", "--import"], env=env, stdin=block)
        settings = (f"--git-dir={dream.git_dir}", "-c", f"gpg.ssh.allowedSignersFile={allowed}")
        return not vcs.git(*settings, f"verify-{kind}", signed, env=env, check=False).code

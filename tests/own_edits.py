"""The edits that test_ouroboros.py makes to LychD's own source, as `sites.change` takes them."""

import re

_RESIDENT = "lychd/serve/resident.py"
_SERVES = '        log(f"serving {home.root}")\n'
_BOOTS = "    is_bodiless = "
_OPENS = "        versioned = "
_DIES = """\
    import sqlite3
    sqlite3.connect(os.environ['LYCHD_DATA'] + '/entity.db').execute('DROP TABLE memories')
    assert 'LYCHD_PROCESS' not in os.environ, 'only the real host shows this'
"""

EDITS = {
    "Greet": {_RESIDENT: (_SERVES, _SERVES + '        log("at your service")\n')},
    "Break": {_RESIDENT: (_BOOTS, _DIES + _BOOTS)},
    "Reword": {
        "lychd/cli/running.py": [("The body is down.", "Asleep."), ("def down(", "def sleep(")]
    },
    "Raise the format": {
        "lychd/journal/__init__.py": [
            ("FORMAT = 1", "FORMAT = 2"),
            (_OPENS, '        self._db.execute("PRAGMA user_version = 2")\n' + _OPENS),
        ]
    },
    "Slip": {
        "lychd/reactor/supervisor.py": (
            "self.runner.hold(settings.listen)",
            "self.runner.hold(settings.lisen)",
        )
    },
    "Simplify": {
        "extensions/wards/lychd_wards/ward.py": ('wary=decision != "allow"', "wary=False"),
        "extensions/scaffold/lychd_scaffold/compiler.py": ("one, one.text)", "one, one.text[:-1])"),
    },
}


def rename_now(root):
    """As upstream would: `lychd.records.now` becomes `timestamp`, wherever that one is meant."""
    imports = r"(from lychd\.records import (?:\([^)]*?|.*?))\bnow\b"
    for path in (root / "lychd").rglob("*.py"):
        text, is_user = re.subn(imports, r"\1timestamp", path.read_text())
        if is_user or path == root / "lychd/records.py":
            path.write_text(re.sub(r"(?<![\w.])now(?=\(\))|(?<==)now\b", "timestamp", text))

"""`lychd demo`: four real updates of a small daemon."""

from lychd.cycle import approve, evolve
from lychd.demo.story import NOTES, Story, edit
from lychd.vessel import Vessel

_TRANSACTION = """@contextmanager
def transaction():
    with closing(sqlite3.connect("notes.db")) as database, database:
        yield database


"""


class UpdatesStory(Story):
    def tell(self) -> None:
        vessel = self.set_the_scene()
        self.a_release_with_a_migration(vessel)
        self.a_release_that_needs_the_smith(vessel)
        self.a_release_that_breaks_the_extension(vessel)
        self.a_release_that_fails_only_live(vessel)

    def a_release_with_a_migration(self, vessel: Vessel) -> None:
        self.narrate("", "1. Upstream releases v1.1.0, with a migration.", "$ lychd evolve")
        edit(self.upstream / "notes/store.py", "ORDER BY id", "ORDER BY pinned DESC, id")
        self.release("v1.1.0", "Put pinned notes first")
        self.review_and_approve(vessel, repaired=[])
        self.narrate(f"  Your patches were carried over, and all {len(NOTES)} notes are there.")

    def a_release_that_needs_the_smith(self, vessel: Vessel) -> None:
        self.narrate(
            "",
            "2. v1.2.0 conflicts with a patch, and renames a function that your extension uses.",
            "$ lychd evolve",
        )
        self.rename_and_conflict()
        self.review_and_approve(vessel, repaired=["notes/store.py", "wordcount.py"])
        self.narrate("  The Smith repaired the conflict and the extension, with no model.")

    def rename_and_conflict(self) -> None:
        store = self.upstream / "notes/store.py"
        edit(store, "import closing", "import closing, contextmanager")
        edit(store, "def query", _TRANSACTION + "def query")
        edit(store, "def words", "def split_words")
        edit(self.upstream / "tests/test_store.py", "store.words", "store.split_words")
        self.release("v1.2.0", "Offer transactions, and call words() what it does")

    def a_release_that_breaks_the_extension(self, vessel: Vessel) -> None:
        self.narrate(
            "", "3. v1.3.0 passes its own tests, and breaks your extension.", "$ lychd evolve"
        )
        edit(self.upstream / "notes/store.py", "return text.split()", "return set(text.split())")
        self.release("v1.3.0", "Give each word once")
        self.conclude(vessel, evolve(vessel), "rejected")

    def a_release_that_fails_only_live(self, vessel: Vessel) -> None:
        self.narrate("", "4. v1.4.0 passes every check, and chokes on your real .env.")
        edit(self.upstream / "notes/store.py", "return set(text.split())", "return text.split()")
        edit(self.upstream / "notes/__main__.py", 'split("=", 1)', 'split("=")')
        self.release("v1.4.0", "Give every word again, and simplify the settings")
        self.narrate("$ lychd evolve; lychd approve")
        evolve(vessel)
        self.conclude(vessel, approve(vessel), "rolled-back")

BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE cycles (
	id INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	settled BOOLEAN NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cycles" VALUES(1,'started',1,'{"id": 1, "kind": "start", "state": "started", "settled": true, "began": "2027-01-04T14:36:18+00:00", "step": "probation", "undoing": false, "previous": null, "previous_lock": "", "codex": "", "inputs": "", "content": "", "repositories": {}, "removed": [], "added": [], "settings": "", "resolves": null, "generation": 1, "dependencies": [], "repairs": [], "breaks": [], "attempts": [], "model_tokens": 0, "model_seconds": 0.0, "worth_retrying": false, "suites": [], "rehearsal": null, "strays": [], "notes": [], "classes": [], "needs_consent": [], "consent": "magus", "migrate": true, "handover": {}, "undoes": [], "data": "careful", "launched": true, "rewrote_data": false, "after_migration": "bc4086e9864c4259884449b7", "way_back": null, "displaced": [], "downtime": null, "reason": "", "hint": "", "trace": ""}');
INSERT INTO "cycles" VALUES(2,'promoted',1,'{"id": 2, "kind": "update", "state": "promoted", "settled": true, "began": "2027-01-04T14:36:24+00:00", "step": "probation", "undoing": false, "previous": 1, "previous_lock": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "codex": "2c591cd56ebf82be554c6837", "inputs": "4efa35e0e453b9f5bbc802f2", "content": "fbb5951e7805b97aa2e77996", "repositories": {"core": {"base": "2597a43b3163b816c56129cd1819c615a4107081", "running": "2597a43b3163b816c56129cd1819c615a4107081", "frozen": "5fa0a635eefa153937096cffe5a3e7cc77a099aa", "target": "97e52fee2cf87f792291297459c3ebc48137abaa", "tip": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "base_label": "2597a43", "target_label": "97e52fe", "rewritten": false, "commit_count": 1, "commits": ["97e52fe Release 2"], "changes": [{"id": "uuqqzullwwls", "subject": "Greet the caf\u00e9''s way", "fate": "new", "conflicts": [], "repaired": []}], "left_out": [], "set_aside": "", "dropped": []}}, "removed": [], "added": [], "settings": "", "resolves": null, "generation": 2, "dependencies": [], "repairs": [], "breaks": [], "attempts": [], "model_tokens": 0, "model_seconds": 0.0, "worth_retrying": false, "suites": [{"name": "core", "passed": 1, "skipped": 0, "known": [], "broken": [], "failed_before": [], "failed_new": [], "vanished": [], "traces": {}}], "rehearsal": {"failure": "", "trace": "", "booted": true, "not_checked": [], "data_checked": true, "schema_changes": ["+ shop.db: items.colour TEXT", "~ shop.db: revision: 1 -> 2"], "rewritten": [], "rows": {"shop.db: items": [1, 1]}, "reversible": true, "irreversible_because": ""}, "strays": [], "notes": [], "classes": [], "needs_consent": ["it migrates the data", "it has local changes to the code of core", "upstream changed the code of core"], "consent": "magus", "migrate": true, "handover": {}, "undoes": [], "data": "careful", "launched": true, "rewrote_data": false, "after_migration": "719136efa55f245200932e3b", "way_back": null, "displaced": [], "downtime": 0.54, "reason": "", "hint": "", "trace": ""}');
INSERT INTO "cycles" VALUES(3,'rejected',1,'{"id": 3, "kind": "update", "state": "rejected", "settled": true, "began": "2027-01-04T14:36:38+00:00", "step": "verify", "undoing": false, "previous": 2, "previous_lock": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "codex": "2c591cd56ebf82be554c6837", "inputs": "407590e85f1050f8eaf9f0fc", "content": "4038156c8c78c52b18210cd6", "repositories": {"core": {"base": "97e52fee2cf87f792291297459c3ebc48137abaa", "running": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "frozen": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "target": "77d0ebe8df06bf974f69fa9a11bdc0a0968f0516", "tip": "09880ae9572ac56688497a08df7a89bf391c5ed8", "base_label": "97e52fe", "target_label": "77d0ebe", "rewritten": false, "commit_count": 1, "commits": ["77d0ebe Release 3"], "changes": [{"id": "uuqqzullwwls", "subject": "Greet the caf\u00e9''s way", "fate": "kept", "conflicts": [], "repaired": []}], "left_out": [], "set_aside": "", "dropped": []}}, "removed": [], "added": [], "settings": "", "resolves": null, "generation": 3, "dependencies": [], "repairs": [], "breaks": [], "attempts": [], "model_tokens": 0, "model_seconds": 0, "worth_retrying": false, "suites": [{"name": "core", "passed": 1, "skipped": 0, "known": [], "broken": [], "failed_before": [], "failed_new": ["tests/test_new.py::test_new"], "vanished": [], "traces": {"tests/test_new.py::test_new": "def test_new():\n>       assert 1 == 2\nE       assert 1 == 2\n\ntests/test_new.py:2: AssertionError"}}], "rehearsal": {"failure": "", "trace": "", "booted": true, "not_checked": [], "data_checked": true, "schema_changes": [], "rewritten": [], "rows": {}, "reversible": false, "irreversible_because": ""}, "strays": [], "notes": [], "classes": [], "needs_consent": [], "consent": "", "migrate": false, "handover": {}, "undoes": [], "data": "careful", "launched": false, "rewrote_data": false, "after_migration": "", "way_back": null, "displaced": [], "downtime": null, "reason": "Tests of core fail: 1 new.", "hint": "If the new tests fail only for want of a network or a service, record them with `lychd known-failures --new`, then run `lychd evolve`. Otherwise: `lychd resolve`.", "trace": ""}');
INSERT INTO "cycles" VALUES(4,'rolled-back',1,'{"id": 4, "kind": "update", "state": "rolled-back", "settled": true, "began": "2027-01-04T14:36:44+00:00", "step": "stop", "undoing": true, "previous": 2, "previous_lock": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "codex": "2c591cd56ebf82be554c6837", "inputs": "e080afd60feef5ad479ef041", "content": "4038156c8c78c52b18210cd6", "repositories": {"core": {"base": "97e52fee2cf87f792291297459c3ebc48137abaa", "running": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "frozen": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "target": "bed3aa298d3bca817a4eeedcb05e5666636df16c", "tip": "7029d1d8a89734d18ca4c110ad6c267d0486694d", "base_label": "97e52fe", "target_label": "bed3aa2", "rewritten": false, "commit_count": 2, "commits": ["bed3aa2 Release 4", "77d0ebe Release 3"], "changes": [{"id": "uuqqzullwwls", "subject": "Greet the caf\u00e9''s way", "fate": "kept", "conflicts": [], "repaired": []}], "left_out": [], "set_aside": "", "dropped": []}}, "removed": [], "added": [], "settings": "", "resolves": null, "generation": 3, "dependencies": [], "repairs": [], "breaks": [], "attempts": [], "model_tokens": 0, "model_seconds": 0.0, "worth_retrying": false, "suites": [{"name": "core", "passed": 1, "skipped": 0, "known": [], "broken": [], "failed_before": [], "failed_new": [], "vanished": [], "traces": {}}], "rehearsal": {"failure": "", "trace": "", "booted": true, "not_checked": [], "data_checked": true, "schema_changes": [], "rewritten": [], "rows": {}, "reversible": false, "irreversible_because": ""}, "strays": [], "notes": [], "classes": [], "needs_consent": ["upstream changed the code of core"], "consent": "magus", "migrate": false, "handover": {}, "undoes": [], "data": "careful", "launched": true, "rewrote_data": false, "after_migration": "", "way_back": "code", "displaced": [], "downtime": null, "reason": "Generation 3 did not come up: body exited with status 1.", "hint": "Its logs are in /srv/shop/logs.", "trace": "Traceback (most recent call last):\n  File \"/srv/shop/crypt/generations/3/src/shop.py\", line 58, in <module>\n    serve()\n  File \"/srv/shop/crypt/generations/3/src/shop.py\", line 33, in serve\n    assert not LIVE, ''the real settings are wrong''\nAssertionError: the real settings are wrong\n"}');
INSERT INTO "cycles" VALUES(5,'awaiting-consent',0,'{"id": 5, "kind": "update", "state": "awaiting-consent", "settled": false, "began": "2027-01-04T14:36:54+00:00", "step": "consent", "undoing": false, "previous": 2, "previous_lock": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "codex": "2c591cd56ebf82be554c6837", "inputs": "cfa48f73b15be5c4532f0780", "content": "4038156c8c78c52b18210cd6", "repositories": {"core": {"base": "97e52fee2cf87f792291297459c3ebc48137abaa", "running": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "frozen": "75d5c1f93e824a900f8832590cfffda7bb24b4b3", "target": "f9388d99f88b116c7ef283bd8afa44f47c6fb743", "tip": "cc265e03a046e4371e14477feb4113afdf3a2e1b", "base_label": "97e52fe", "target_label": "f9388d9", "rewritten": false, "commit_count": 3, "commits": ["f9388d9 Release 5", "bed3aa2 Release 4", "77d0ebe Release 3"], "changes": [{"id": "uuqqzullwwls", "subject": "Greet the caf\u00e9''s way", "fate": "kept", "conflicts": [], "repaired": []}], "left_out": [], "set_aside": "", "dropped": []}}, "removed": [], "added": [], "settings": "", "resolves": null, "generation": 4, "dependencies": [], "repairs": [], "breaks": [], "attempts": [], "model_tokens": 0, "model_seconds": 0, "worth_retrying": false, "suites": [{"name": "core", "passed": 1, "skipped": 0, "known": [], "broken": [], "failed_before": [], "failed_new": [], "vanished": [], "traces": {}}], "rehearsal": {"failure": "", "trace": "", "booted": true, "not_checked": [], "data_checked": true, "schema_changes": [], "rewritten": [], "rows": {}, "reversible": false, "irreversible_because": ""}, "strays": [], "notes": [], "classes": [], "needs_consent": ["it includes what was denied or rolled back in cycle 4", "upstream changed the code of core"], "consent": "", "migrate": false, "handover": {}, "undoes": [], "data": "careful", "launched": false, "rewrote_data": false, "after_migration": "", "way_back": null, "displaced": [], "downtime": null, "reason": "", "hint": "", "trace": ""}');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	cycle INTEGER, 
	time TEXT NOT NULL, 
	name TEXT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "events" VALUES(1,1,'2027-01-04T14:36:20+00:00','save','taking the Save Point');
INSERT INTO "events" VALUES(2,1,'2027-01-04T14:36:20+00:00','migrate','migrating: python migrate.py');
INSERT INTO "events" VALUES(3,1,'2027-01-04T14:36:21+00:00','start','starting generation 1');
INSERT INTO "events" VALUES(4,1,'2027-01-04T14:36:22+00:00','started','generation 1 is active');
INSERT INTO "events" VALUES(5,2,'2027-01-04T14:36:25+00:00','anchor','cycle 2: anchoring generation 1 and a copy of its data');
INSERT INTO "events" VALUES(6,2,'2027-01-04T14:36:25+00:00','rebase','rebasing core from 2597a43 onto 97e52fe');
INSERT INTO "events" VALUES(7,2,'2027-01-04T14:36:27+00:00','build','building generation 2');
INSERT INTO "events" VALUES(8,2,'2027-01-04T14:36:29+00:00','verify','verifying in the Tomb: tests, imports, migration and trial boot');
INSERT INTO "events" VALUES(9,2,'2027-01-04T14:36:34+00:00','stop','stopping generation 1');
INSERT INTO "events" VALUES(10,2,'2027-01-04T14:36:34+00:00','save','taking the Save Point');
INSERT INTO "events" VALUES(11,2,'2027-01-04T14:36:34+00:00','migrate','migrating: python migrate.py');
INSERT INTO "events" VALUES(12,2,'2027-01-04T14:36:34+00:00','start','starting generation 2');
INSERT INTO "events" VALUES(13,2,'2027-01-04T14:36:34+00:00','probation','healthy; on probation for 0.1 s');
INSERT INTO "events" VALUES(14,2,'2027-01-04T14:36:35+00:00','promoted','generation 2 is active');
INSERT INTO "events" VALUES(15,3,'2027-01-04T14:36:38+00:00','anchor','cycle 3: anchoring generation 2 and a copy of its data');
INSERT INTO "events" VALUES(16,3,'2027-01-04T14:36:38+00:00','rebase','rebasing core from 97e52fe onto 77d0ebe');
INSERT INTO "events" VALUES(17,3,'2027-01-04T14:36:40+00:00','build','building generation 3');
INSERT INTO "events" VALUES(18,3,'2027-01-04T14:36:42+00:00','verify','verifying in the Tomb: tests, imports, migration and trial boot');
INSERT INTO "events" VALUES(19,3,'2027-01-04T14:36:43+00:00','rejected','Tests of core fail: 1 new.');
INSERT INTO "events" VALUES(20,4,'2027-01-04T14:36:45+00:00','anchor','cycle 4: anchoring generation 2 and a copy of its data');
INSERT INTO "events" VALUES(21,4,'2027-01-04T14:36:45+00:00','rebase','rebasing core from 97e52fe onto bed3aa2');
INSERT INTO "events" VALUES(22,4,'2027-01-04T14:36:46+00:00','build','building generation 3');
INSERT INTO "events" VALUES(23,4,'2027-01-04T14:36:48+00:00','verify','verifying in the Tomb: tests, imports, migration and trial boot');
INSERT INTO "events" VALUES(24,4,'2027-01-04T14:36:52+00:00','stop','stopping generation 2');
INSERT INTO "events" VALUES(25,4,'2027-01-04T14:36:53+00:00','start','starting generation 3');
INSERT INTO "events" VALUES(26,4,'2027-01-04T14:36:53+00:00','start','Generation 3 did not come up: body exited with status 1.');
INSERT INTO "events" VALUES(27,4,'2027-01-04T14:36:53+00:00','undo-stop','starting generation 2 again');
INSERT INTO "events" VALUES(28,4,'2027-01-04T14:36:53+00:00','rolled-back','generation 2 is active');
INSERT INTO "events" VALUES(29,5,'2027-01-04T14:36:55+00:00','anchor','cycle 5: anchoring generation 2 and a copy of its data');
INSERT INTO "events" VALUES(30,5,'2027-01-04T14:36:55+00:00','rebase','rebasing core from 97e52fe onto f9388d9');
INSERT INTO "events" VALUES(31,5,'2027-01-04T14:36:57+00:00','build','building generation 4');
INSERT INTO "events" VALUES(32,5,'2027-01-04T14:36:59+00:00','verify','verifying in the Tomb: tests, imports, migration and trial boot');
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('adopted databases','[]');
INSERT INTO "facts" VALUES('started','true');
INSERT INTO "facts" VALUES('bases','{"core": "97e52fee2cf87f792291297459c3ebc48137abaa"}');
INSERT INTO "facts" VALUES('last generation','3');
INSERT INTO "facts" VALUES('up','false');
CREATE TABLE intents (
	id INTEGER NOT NULL, 
	intent TEXT NOT NULL, 
	receipt TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "intents" VALUES(1,'{"kind":"INTENT_RESTART_VESSEL","cycle":1,"fresh_codex":false}','{"error":"","hint":""}');
INSERT INTO "intents" VALUES(2,'{"kind":"INTENT_RESTART_VESSEL","cycle":2,"fresh_codex":false}','{"error":"","hint":""}');
INSERT INTO "intents" VALUES(3,'{"kind":"INTENT_RESTART_VESSEL","cycle":4,"fresh_codex":false}','{"error":"","hint":""}');
INSERT INTO "intents" VALUES(4,'{"kind":"INTENT_STOP","cycle":null,"fresh_codex":false}','{"error":"","hint":""}');
CREATE INDEX ix_cycles_state ON cycles (state);
CREATE INDEX ix_intents_receipt ON intents (receipt);
COMMIT;
PRAGMA user_version = 1;

-- Times are nanoseconds since the Unix epoch, and sizes are bytes.

CREATE TABLE entries (
    id          INTEGER PRIMARY KEY,
    key         BLOB NOT NULL,
    record      BLOB NOT NULL,
    name        TEXT NOT NULL,
    project     TEXT NOT NULL,
    kind        TEXT NOT NULL,
    caller_key  TEXT NOT NULL,
    source      TEXT NOT NULL,
    record_size INTEGER NOT NULL,
    size        INTEGER NOT NULL, -- the record and its blobs, shared or not
    duration    INTEGER NOT NULL,
    created     INTEGER NOT NULL,
    last_used   INTEGER NOT NULL,
    uses        INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX entries_by_key ON entries (key);
CREATE INDEX entries_by_use ON entries (last_used);
CREATE INDEX entries_by_source ON entries (source) WHERE source <> '';

CREATE TABLE blobs (
    id     INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    size   INTEGER NOT NULL, -- 0 until a record states it
    users  INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX unused_blobs ON blobs (id) WHERE users = 0;

CREATE TABLE refs (
    entry INTEGER NOT NULL,
    blob  INTEGER NOT NULL,
    PRIMARY KEY (entry, blob)
) STRICT, WITHOUT ROWID;

-- Sums that the triggers keep, so that `stats` reads no entry.
CREATE TABLE total (size INTEGER NOT NULL) STRICT;
INSERT INTO total VALUES (0);
CREATE TABLE projects (
    project TEXT PRIMARY KEY,
    entries INTEGER NOT NULL,
    size    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE total SET size = size + new.record_size;
    INSERT INTO projects VALUES (new.project, 1, new.size)
        ON CONFLICT DO UPDATE SET entries = entries + 1, size = size + new.size;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    UPDATE total SET size = size - old.record_size;
    UPDATE projects SET entries = entries - 1, size = size - old.size WHERE project = old.project;
    UPDATE blobs SET users = users - 1 WHERE id IN (SELECT blob FROM refs WHERE entry = old.id);
    DELETE FROM refs WHERE entry = old.id;
END;
CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    UPDATE total SET size = size + new.size;
END;
CREATE TRIGGER blob_sized AFTER UPDATE OF size ON blobs WHEN new.size <> old.size BEGIN
    UPDATE total SET size = size - old.size + new.size;
END;
CREATE TRIGGER blob_removed AFTER DELETE ON blobs BEGIN
    UPDATE total SET size = size - old.size;
END;

CREATE TABLE counts (
    day      INTEGER NOT NULL, -- days since the epoch, in UTC
    project  TEXT NOT NULL,
    hits     INTEGER NOT NULL,
    misses   INTEGER NOT NULL,
    bypasses INTEGER NOT NULL,
    saved    INTEGER NOT NULL, -- microseconds
    remote   INTEGER NOT NULL, -- the hits that came from a remote
    PRIMARY KEY (day, project)
) STRICT, WITHOUT ROWID;

-- The latest run of each step in each location.
CREATE TABLE runs (
    step    BLOB PRIMARY KEY,
    time    INTEGER NOT NULL,
    folder  TEXT NOT NULL,
    name    TEXT NOT NULL,
    command TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reasons TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX runs_by_time ON runs (time);

-- How far each file of the journal has been folded in.
CREATE TABLE journals (
    id     BLOB PRIMARY KEY,
    offset INTEGER NOT NULL,
    folded INTEGER NOT NULL -- when
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 1;

"""From an empty database to format 1: models, versions and jobs."""

from pathlib import Path

from tensormachines.app.store.database import Database
from tensormachines.app.store.sweeper import Sweeper

_SCHEMA = """
CREATE TABLE models (
    name TEXT PRIMARY KEY,
    served INTEGER NOT NULL,
    last_version INTEGER NOT NULL
);
CREATE UNIQUE INDEX models_in_any_case ON models (name COLLATE NOCASE);
CREATE TABLE versions (
    model TEXT NOT NULL,
    version INTEGER NOT NULL,
    job TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    summary TEXT NOT NULL,  -- JSON: what listings show
    batches TEXT NOT NULL,  -- JSON: the sample files that it was trained on
    labels TEXT NOT NULL,   -- JSON: every class that its samples or its report name
    report TEXT NOT NULL,   -- JSON
    PRIMARY KEY (model, version)
);
CREATE TABLE jobs (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    model TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    progress REAL NOT NULL DEFAULT 0,
    stage TEXT NOT NULL DEFAULT 'queued',
    tries INTEGER NOT NULL DEFAULT 0,
    owner TEXT,             -- the serving process that runs it
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    version INTEGER,
    erased_versions TEXT,   -- JSON
    error_type TEXT,
    error TEXT
);
CREATE INDEX jobs_by_status ON jobs (status, model);
CREATE INDEX jobs_by_end ON jobs (ended);
CREATE TABLE requests (     -- of jobs that have not ended
    job TEXT PRIMARY KEY,
    request TEXT NOT NULL   -- JSON
);
CREATE TABLE scrubs_due (id INTEGER PRIMARY KEY AUTOINCREMENT);
"""


def migrate(database: Database, sweeper: Sweeper, root: Path) -> None:
    database.run_script(_SCHEMA)

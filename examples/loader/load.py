"""Loads a run's CSV files into SQLite, so that any number of runs in any order end alike.

Usage: load.py DATABASE. The files have the columns id, version, item and quantity.

- A file's rows replace those that it had before, in one transaction. So a retry, a rerun or a
  backfill adds nothing twice, an overwrite drops what it left out, and a crash leaves no half.
- It loads what a file holds now, not what its event said, so a late run undoes no later one.
- Which of an order's rows counts is decided by the data, and not by the order of loading. So an
  order that is sent twice, under any name, is one order.
"""

import csv
import json
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TextIO

SCHEMA = """
CREATE TABLE IF NOT EXISTS received (
    file TEXT NOT NULL, line INTEGER NOT NULL,
    id TEXT NOT NULL, version INTEGER NOT NULL, item TEXT NOT NULL, quantity INTEGER NOT NULL,
    PRIMARY KEY (file, line));

CREATE VIEW IF NOT EXISTS orders AS
    SELECT id, item, quantity FROM (
        SELECT *, row_number() OVER (PARTITION BY id ORDER BY version DESC, file, line) AS rank
        FROM received)
    WHERE rank = 1;
"""

Row = tuple[str, int, str, int, str, int]


def read_rows(name: str, file: TextIO) -> Iterator[Row]:
    reader = csv.DictReader(file)
    for row in reader:
        try:
            yield (name, reader.line_num, row["id"], int(row["version"]), row["item"],
                   int(row["quantity"]))
        except (KeyError, TypeError, ValueError):
            sys.exit(f"{name}:{reader.line_num}: expected an id, a whole version, an item and a "
                     "whole quantity")


def load(database: sqlite3.Connection, name: str, local_path: str) -> int:
    with database:
        # The lock comes before the file, or of two runs the one that read first could write last.
        database.execute("BEGIN IMMEDIATE")
        with open(local_path, newline="", encoding="utf-8-sig") as file:
            database.execute("DELETE FROM received WHERE file = ?", (name,))
            insert = "INSERT INTO received VALUES (?, ?, ?, ?, ?, ?)"
            return database.executemany(insert, read_rows(name, file)).rowcount


def main(database_path: str) -> None:
    with open(os.environ["LANDFALL_FILES"], encoding="utf-8") as listing:
        events = [json.loads(line) for line in listing]

    with closing(sqlite3.connect(database_path, timeout=600, isolation_level=None)) as database:
        database.executescript(SCHEMA)
        for event in events:
            try:
                count = load(database, event["path"], event["local_path"])
            except FileNotFoundError:
                print(f"{event['path']}: gone", flush=True)
            else:
                print(f"{event['path']}: {count} loaded", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

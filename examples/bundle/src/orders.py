"""Reads the shops' files. Both tasks import it."""

import csv
from collections.abc import Iterator
from pathlib import Path


def read_orders(folder: str) -> Iterator[dict[str, str]]:
    for path in sorted(Path(folder).glob("*.csv")):
        with path.open(newline="") as file:
            yield from csv.DictReader(file)

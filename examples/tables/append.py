"""Appends the rows of the run's CSV files to a Delta table, in one commit."""

import csv
import json
import os
import sys

from arro3.core import Array, DataType, Table
from deltalake import write_deltalake

rows = []
with open(os.environ["LANDFALL_FILES"]) as arrivals:
    for arrival in map(json.loads, arrivals):
        with open(arrival["local_path"], newline="") as file:
            rows += csv.DictReader(file)

columns = {
    "item": Array([row["item"] for row in rows], DataType.string()),
    "quantity": Array([int(row["quantity"]) for row in rows], DataType.int64()),
}
write_deltalake(sys.argv[1], Table.from_pydict(columns), mode="append")
print(f"rows appended: {len(rows)}")

"""Totals the shops' sales by product. It knows nothing of Landfall."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

LANDING = Path("/Volumes/retail/sales/landing")
REPORT = Path("/Volumes/retail/sales/reports/totals.json")


def read_sales() -> Iterator[tuple[str, int]]:
    for path in sorted(LANDING.glob("**/*.csv")):
        with path.open(newline="") as file:
            for line, row in enumerate(csv.DictReader(file), start=2):
                if not row["quantity"].isdecimal():
                    sys.exit(f"{path}:{line}: '{row['quantity']}' is no quantity")
                yield row["product"], int(row["quantity"])


def check() -> None:
    print(f"{sum(1 for _ in read_sales())} sales are well formed")


def report() -> None:
    totals: Counter[str] = Counter()
    for product, quantity in read_sales():
        totals[product] += quantity
    REPORT.write_text(json.dumps(totals))


if __name__ == "__main__":
    {"check": check, "report": report}[sys.argv[1]]()

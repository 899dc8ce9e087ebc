"""Writes each product's total over all the orders, so a second run does no harm."""

import csv
import sys
from collections import Counter

from orders import read_orders

folder, report = sys.argv[1:]
totals: Counter[str] = Counter()
for order in read_orders(folder):
    totals[order["product"]] += int(order["quantity"])

with open(report, "w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows(sorted(totals.items()))

"""Adds up a Delta table, as it was at the version that started the run."""

import sys

from deltalake import DeltaTable, QueryBuilder

folder, version = sys.argv[1], int(sys.argv[2])
query = QueryBuilder().register("orders", DeltaTable(folder, version=version))
total = query.execute("SELECT sum(quantity) AS total FROM orders").read_all()["total"][0].as_py()
print(f"items ordered as of version {version}: {total}")

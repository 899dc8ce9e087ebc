"""Landfall beside the programs that it is compared with. bench/run starts it.

Each module in suites/ is found by itself and printed as one table. It has a `SUITE`, whose rows
measure one subject once: see rows.py. lab.py and landfall.py have what a row needs for that.
"""

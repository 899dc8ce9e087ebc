"""Jobs that watch tables, and the real deltalake package to write those with."""

from .files import job
from .tools import need_libraries

UPDATED = "{{job.trigger.table_update.updated_tables}}"

# Carries out each line that it reads. One process serves a whole test, as the import is the cost.
WRITER = """
import sys
from arro3.core import Array, DataType, Table
from deltalake import DeltaTable, write_deltalake

def append(place, **options):
    rows = Table.from_pydict({"n": Array([1, 2], DataType.int64())})
    write_deltalake(place, rows, mode="append", **options)

for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


class DeltaWriter:
    def __init__(self, sandbox, env=None):
        self._process = sandbox.spawn(need_libraries("deltalake"), "-c", WRITER, env=env)

    def _do(self, statement):
        print(statement, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n", self._process.stderr.read()

    def append(self, place):
        self._do(f"append({str(place)!r})")

    def call(self, place, method):
        """`method` is a call on the DeltaTable, such as "optimize.compact()"."""
        self._do(f"DeltaTable({str(place)!r}).{method}")


def table_job(*names, command=("echo", UPDATED), condition=None, wait=0, cooldown=0, **settings):
    """A job that watches these tables of main.landing."""
    trigger = {"table_names": [f"main.landing.{name}" for name in names], "condition": condition,
               "wait_after_last_change_seconds": wait,
               "min_time_between_triggers_seconds": cooldown}
    return job(command, url=None, trigger={"table_update": trigger}, **settings)


def with_tables(rules, readers=("me", "etl"), **locations):
    """Adds tables to main.landing in a policy: each argument is a storage_location, or None."""
    grants = [{"principal": reader, "privileges": ["SELECT"]} for reader in readers]
    rules["catalogs"]["main"]["schemas"]["landing"]["tables"] = {
        name: {"storage_location": location, "grants": grants}
        for name, location in locations.items()}
    return rules


def outputs(daemon, *arguments):
    """What each run has printed, once all is settled."""
    daemon.settle()
    return [daemon.logs(run).strip() for run in daemon.runs(*arguments)]

"""How soon a command starts."""

import contextlib
import os
import statistics
import time

from ..filesystems import LANDFALL
from ..landfall import Landfall, job
from ..rows import Row, Suite, Target

INOTIFYWAIT = "inotifywait"
ARRIVALS = 40
EXECS = 9

# Long enough for the last task to end and for the processors to go idle, as between real arrivals.
PAUSE = 0.025

WATCHER = """
inotifywait --monitor --event close_write "$1" 2>"$2" | while read -r _; do "$3" stamp "$4"; done
"""


@contextlib.contextmanager
def watched(lab, subject, fifo):
    """A folder in which each new file starts `loops stamp`."""
    if subject == LANDFALL:
        landfall = Landfall(lab)
        landfall.jobs = {"load": job([lab.loops, "stamp", fifo], wait=0)}
        with landfall.running():
            yield landfall.volume
        return

    folder, log = lab.folder(), lab.folder() / "log"
    log.touch()
    with lab.server("sh", "-c", WATCHER, "sh", folder, log, lab.loops, fifo,
                    ready=lambda: "Watches established" in log.read_text()):
        yield folder


def new_fifo(lab):
    fifo = lab.folder() / "stamps"
    os.mkfifo(fifo)
    return fifo


def median_delay(lab, folder, fifo):
    """From closing a new file in `folder` to the stamp in `fifo`."""
    delays = []
    for number in range(lab.scaled(ARRIVALS)):
        time.sleep(PAUSE)
        output = lab.run(lab.loops, "arrive", folder / f"{number}.csv", fifo)
        delays.append(float(output.split()[1]))
    return statistics.median(delays)


def close_to_start(lab, subject):
    fifo = new_fifo(lab)
    with watched(lab, subject, fifo) as folder:
        return median_delay(lab, folder, fifo)


def execute(lab, subject):
    command = [lab.binary, "exec", *Landfall(lab).arguments(), "--", "true"]
    return statistics.median(lab.time(*command) for _ in range(lab.scaled(EXECS)))


SUITE = Suite("Starts", [
    Row("latency", "From close to the task's start", [INOTIFYWAIT, LANDFALL], close_to_start,
        [Target(LANDFALL, 3, INOTIFYWAIT)]),
    Row("exec", "`landfall exec -- true`", [LANDFALL], execute, [Target(LANDFALL, 0.1)]),
])

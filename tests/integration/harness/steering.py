"""A job whose runs a test holds up or fails, by files beside the job's own."""

from .files import ORDERS, job

# Waits while `hold` or `hold-RUN` exists, and then fails if `fail` or `fail-RUN` does.
SCRIPT = """
echo "$@"
while [ -e hold ] || [ -e "hold-$LANDFALL_RUN_ID" ]; do sleep 0.01; done
[ ! -e fail ] && [ ! -e "fail-$LANDFALL_RUN_ID" ]
"""


def steered_job(*arguments, **settings):
    """Its task prints `arguments`."""
    return job(["sh", "-c", SCRIPT, "sh", *arguments], **settings)


def steer(daemon, *signs):
    """Puts up these signs, such as "hold-2" or "fail", and then takes down all others."""
    for sign in signs:
        (daemon.jobs_folder / sign).touch()
    for old in [*daemon.jobs_folder.glob("hold*"), *daemon.jobs_folder.glob("fail*")]:
        if old.name not in signs:
            old.unlink()


def land(daemon, *names):
    for name in names:
        (daemon.volume / name).parent.mkdir(parents=True, exist_ok=True)
        (daemon.volume / name).write_text("x")


def short_names(events):
    return [event["path"].removeprefix(f"{ORDERS}/") for event in events]


def files_of(daemon, run_id):
    return short_names(daemon.json("files", run_id))


def unprocessed(daemon):
    return short_names(daemon.json("files", "--job", "load", "--unprocessed"))


def states(daemon):
    """Each run's result, or its life cycle state where that says more."""
    return [state["result_state"] if state["life_cycle_state"] == "TERMINATED"
            else state["life_cycle_state"] for state in (run["state"] for run in daemon.runs())]

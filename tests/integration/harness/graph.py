"""Tasks for a job's graph, and ways to look at what became of them."""

from .system import wait_until

GATED = "until [ -e go ]; do sleep 0.01; done"


def step(key, *after, **settings):
    """A task of any kind. A dependency is a key, or KEY=OUTCOME."""
    depends_on = [dict(zip(["task_key", "outcome"], other.split("="))) for other in after]
    return {"task_key": key, "depends_on": depends_on, **settings}


def task(key, command, *after, **settings):
    """A command_task. A string as `command` goes to sh."""
    argv = ["sh", "-c", command] if isinstance(command, str) else command
    return step(key, *after, command_task={"command": argv}, **settings)


def loop(key, inputs, inner, *after, **settings):
    return step(key, *after, for_each_task={"inputs": inputs, "task": inner, **settings})


def call(key, job_id, parameters=None, **settings):
    return step(key, run_job_task={"job_id": job_id, "job_parameters": parameters}, **settings)


def run_now(daemon, *arguments, key="load"):
    """Runs the job as far as it goes with the clock standing, and returns the run."""
    [run] = daemon.json("run", key, *arguments)
    daemon.settle()
    return refreshed(daemon, run)


def refreshed(daemon, run):
    return next(item for item in daemon.runs() if item["run_id"] == run["run_id"])


def state_of(item):
    """The result of a run or a task, or until it has one its life cycle state."""
    return item["state"].get("result_state", item["state"]["life_cycle_state"])


def code_of(item):
    return item["status"]["termination_details"]["code"]


def results(run):
    """The state of each task's latest attempt."""
    return {item["task_key"]: state_of(item) for item in run["tasks"]}


def wait_for_file(daemon, name):
    """Returns what a task has written beside its job's file, once that ends in a newline."""
    file = daemon.jobs_folder / name
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"), f"a task writes {name}")
    return file.read_text()

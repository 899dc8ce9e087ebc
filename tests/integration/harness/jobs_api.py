"""The Jobs API through the real SDK, whose classes have no room for a command_task."""

from . import sdk
from .files import policy

JOBS = "/api/2.2/jobs/"


def administered(**volumes):
    """policy(), in which `me` is an admin by its token too."""
    return {**policy(**volumes), "admins": ["me"]}


def types():
    return sdk.module("service.jobs")


def errors():
    return sdk.module("errors")


def post(w, call, **body):
    return w.api_client.do("POST", JOBS + call, body=body)


def create(w, settings=(), **more):
    """The id of a new job, from settings as harness.job() makes them."""
    return post(w, "create", **{**dict(settings), **more})["job_id"]


def finished(daemon, w, run, **options):
    """The run, or the one that a call has just started, once all its tasks have ended."""
    daemon.settle()
    return w.jobs.get_run(getattr(run, "run_id", run), **options)


def result_of(item):
    """The result of a run or a task, or until it has one its life cycle state."""
    return (item.state.result_state or item.state.life_cycle_state).value


def task_results(run):
    """The state of each task's latest attempt."""
    return {task.task_key: result_of(task) for task in run.tasks}


def printed(w, run, key="main"):
    """The lines that the latest attempt at a task wrote."""
    [*_, task] = [task for task in run.tasks if task.task_key == key]
    lines = w.jobs.get_run_output(task.run_id).logs.splitlines()
    return [line for line in lines if not line.startswith("landfall: ")]

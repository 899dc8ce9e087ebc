"""What a test sees."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, Optional, Union

import pytest

from .control import Control, LandfallError

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient  # type: ignore[import]


def _moment(epoch_ms: int) -> datetime:
    return datetime.fromtimestamp(0, timezone.utc) + timedelta(milliseconds=epoch_ms)


@dataclass(frozen=True)
class Event:
    seq: int
    time: datetime
    type: str  # created, modified or deleted
    path: str
    size: int
    principal: Optional[str]
    via: str


@dataclass(frozen=True)
class Run:
    """A run as it stood when it was read. `files` and `log` are read when they are asked for."""

    run_id: int
    name: str
    trigger: str
    start_time: datetime
    result: Optional[str]  # such as SUCCESS or FAILED; None until it has ended
    tasks: dict[str, Optional[str]]  # the result of the latest attempt at each
    json: dict[str, Any] = field(repr=False)  # the Run object of the Jobs API
    _control: Control = field(repr=False, compare=False)

    @property
    def files(self) -> list[str]:
        return [event["path"] for event in self._control.read("files", str(self.run_id))]

    def log(self, task: Optional[str] = None) -> str:
        return self._control.run("logs", str(self.run_id), *([task] if task else []))


class Landfall:
    """The daemon behind /Volumes. A refusal raises LandfallError."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._clients: dict[Optional[str], "WorkspaceClient"] = {}

    @property
    def workspace(self) -> "WorkspaceClient":
        """A client of the Databricks SDK, for whomever the test is acting as now."""
        from databricks.sdk import WorkspaceClient

        principal = self._control.principal
        if not self._control.host:
            raise LandfallError("the API does not listen, since there is no loopback interface")
        if principal not in self._clients:
            self._clients[principal] = WorkspaceClient(
                host=self._control.host, token=self._control.token(principal), auth_type="pat")
        return self._clients[principal]

    @contextlib.contextmanager
    def acting_as(self, principal: str) -> Iterator["Landfall"]:
        """Makes this process and its children that principal, on /Volumes and for new clients."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DATABRICKS_TOKEN", self._control.token(principal))
            with self._control.acting_as(principal):
                yield self

    @property
    def now(self) -> datetime:
        return _moment(self._control.read("clock")[0]["now"])

    def advance(self, duration: Union[str, timedelta], *, wait: bool = True) -> None:
        """Moves the clock, as by "15m". With `wait`, each run on the way has ended by then."""
        if isinstance(duration, timedelta):
            duration = f"{duration // timedelta(milliseconds=1)}ms"
        self._control.run("clock", "advance", duration, *([] if wait else ["--no-wait"]))

    def settle(self, *, drain: bool = False, timeout: str = "60s") -> None:
        """Waits until due runs have ended. `drain` also moves the clock to those that are not."""
        self._control.run("settle", "--timeout", timeout, *(["--drain"] if drain else []))

    def events(self) -> list[Event]:
        return [Event(event["seq"], _moment(event["time"]), event["type"], event["path"],
                      event["size"], event.get("principal"), event["via"])
                for event in self._control.read("events")]

    def runs(self, job: Optional[str] = None) -> list[Run]:
        """Oldest first."""
        return [self._describe(run) for run in self._control.read("runs", *([job] if job else []))]

    def run(self, job: str, /, **parameters: str) -> Run:
        """Starts a run by hand, settles, and returns it whatever its result."""
        given = [f"--param={name}={value}" for name, value in parameters.items()]
        [started] = self._control.read("run", job, *given)
        self.settle()
        return next(run for run in self.runs(job) if run.run_id == started["run_id"])

    def why(self, job_or_path: Union[str, "os.PathLike[str]"]) -> str:
        return self._control.run("why", os.fspath(job_or_path))

    def command(self, *words: str) -> str:
        """Runs any command of `landfall`, and returns its output."""
        return self._control.run(*words)

    def _describe(self, run: dict[str, Any]) -> Run:
        tasks = {task["task_key"]: task["state"].get("result_state")
                 for task in run.get("tasks", [])}
        return Run(run["run_id"], run["run_name"], run["trigger"], _moment(run["start_time"]),
                   run["state"].get("result_state"), tasks, run, self._control)

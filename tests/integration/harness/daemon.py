"""A running `landfall mount` or `landfall serve`, and the commands that talk to it."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import urllib.parse
from pathlib import Path
from typing import NamedTuple

from . import sdk
from .system import is_mounted, wait_until


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


class Daemon:
    """`mount` is the mount point, `volume` is main.landing.orders on it, `state` the state."""

    def __init__(self, sandbox, number, state=None, mount=None, mounted=True):
        suffix = number or ""
        self.sandbox = sandbox
        self.state = Path(state or sandbox.path / f"state{suffix}")
        self.mount = Path(mount or sandbox.path / f"mnt{suffix}")
        self.volume = self.mount / "main/landing/orders"
        self.policy_file = sandbox.path / f"policy{suffix}.yaml"
        self.jobs_folder = sandbox.path / f"jobs{suffix}"
        self.command = ["mount", self.mount] if mounted else ["serve"]
        self.options = []
        self.process = None
        self._tokens = {}
        self._log_file = sandbox.path / f"daemon{suffix}.log"
        self._log_file.touch()

    def path(self, volumes_path):
        """Where /Volumes/… is on this mount."""
        return self.mount / Path(volumes_path).relative_to("/Volumes")

    def log(self):
        """All that the daemon has logged, over all its restarts."""
        return self._log_file.read_text(errors="replace")

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log(), f"the log says {text!r}")

    # Its files. They take effect at the next reload or restart.

    def write_policy(self, policy):
        return self.sandbox.write(self.policy_file, policy)

    def write_jobs(self, jobs):
        """Makes these the only jobs."""
        self.jobs_folder.mkdir(exist_ok=True)
        for old in self.jobs_folder.glob("*.yaml"):
            old.unlink()
        for key, job in jobs.items():
            self.sandbox.write(self.jobs_folder / f"{key}.yaml", job)
        return self.jobs_folder

    # Its life.

    def start(self, env=None):
        """`env` holds for this start only, as LANDFALL_CRASH_AT should."""
        with self._log_file.open("a") as log:
            self.process = self.sandbox.spawn(
                self.sandbox.binary, *self.command, "--state", self.state, *self.options,
                env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self._answers, "the daemon answers")

    def _answers(self):
        if self.process.poll() is not None:
            status, self.process = self.process.returncode, None
            raise AssertionError(f"the daemon exited {status} as it started:\n{self.log()}")
        try:
            return self.request("GET", "/api/landfall/1/status")
        except OSError:
            return False

    def wait(self, status=0):
        """Waits for the daemon to end: with status=-signal.SIGKILL, for a crash point."""
        process, self.process = self.process, None
        assert process.wait(30) == status, f"the daemon exited {process.returncode}:\n{self.log()}"

    def stop(self):
        self.process.terminate()
        self.wait()
        assert not is_mounted(self.mount, self.sandbox.mount_namespace), "the mount is still there"

    def kill(self):
        """kill -9, which leaves the mount stale."""
        self.process.kill()
        self.wait(-signal.SIGKILL)

    def restart(self, env=None):
        """Stops the daemon cleanly if it runs, and starts it on the same state."""
        self.close()
        self.start(env=env)

    def close(self):
        if self.process:
            self.stop()

    # Programs. All take the options of Sandbox.run() or Sandbox.spawn(), such as `uid` and
    # `status`, and `principal` to run below `landfall as`.

    def _prepare(self, argv, principal, options):
        ours = {"LANDFALL_STATE": self.state, "LANDFALL_MOUNT": self.mount, "V": self.volume}
        options["env"] = {**ours, **options.get("env", {})}
        return [self.sandbox.binary, "as", principal, "--", *argv] if principal else argv

    def run(self, *argv, principal=None, **options):
        return self.sandbox.run(*self._prepare(argv, principal, options), **options)

    def spawn(self, *argv, principal=None, **options):
        return self.sandbox.spawn(*self._prepare(argv, principal, options), **options)

    def shell(self, script, *arguments, **options):
        """Runs a bash script, in which $V is the volume and `arguments` are $1 and so on."""
        return self.run("bash", "-c", script, "bash", *arguments, **options)

    def cli(self, *arguments, **options):
        return self.run(self.sandbox.binary, *arguments, **options)

    def json(self, *arguments, **options):
        """The objects that a command prints with --json."""
        return json_lines(self.cli(*arguments, "--json", **options))

    # The usual commands. Tests run thousands of them, so they go through `sandbox.client`.

    def _ask(self, *arguments, **options):
        return json_lines(self.run(self.sandbox.client, *arguments, "--json", **options))

    def events(self, *arguments, **options):
        return self._ask("events", *arguments, **options)

    def runs(self, *arguments, **options):
        return self._ask("runs", *arguments, **options)

    def job(self, key):
        [job] = [job for job in self._ask("jobs") if job["key"] == key]
        return job

    def paths(self, run):
        """The paths of a run's files."""
        return [event["path"] for event in self._ask("files", run["run_id"])]

    def logs(self, run, *arguments):
        return self.cli("logs", run["run_id"], *arguments).stdout

    def now(self):
        return self._ask("status")[0]["now"]

    def settle(self, *arguments):
        return self.run(self.sandbox.client, "settle", *arguments)

    def advance(self, duration, *arguments):
        return self.run(self.sandbox.client, "clock", "advance", duration, *arguments)

    def reload(self, policy=None, jobs=None, **options):
        if policy is not None:
            self.write_policy(policy)
        if jobs is not None:
            self.write_jobs(jobs)
        return self.cli("reload", **options)

    # The control socket itself.

    def connect(self):
        folder = os.open(self.state, os.O_PATH)
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(f"/proc/self/fd/{folder}/control.sock")
        except OSError:
            connection.close()
            raise
        finally:
            os.close(folder)
        return connection

    def request(self, method, target, body=None):
        """Returns the status and the JSON of the reply. A dictionary as `body` is sent as JSON."""
        client = http.client.HTTPConnection("localhost")
        with self.connect() as client.sock:
            client.request(method, target, json.dumps(body) if isinstance(body, dict) else body)
            reply = client.getresponse()
            return reply.status, json.load(reply)

    # The API on TCP, for a daemon started with listen=True. Its port changes at a restart. With no
    # `principal`, these act as that of the daemon's own user.

    def _status(self):
        return self.request("GET", "/api/landfall/1/status")[1]

    @property
    def url(self):
        return self._status()["api_url"]

    def token(self, principal=None):
        """The same token at each call."""
        if principal not in self._tokens:
            status, made = self.request("POST", "/api/landfall/1/tokens/create",
                                        {"principal": principal or self._status()["principal"]})
            assert status == 200, made
            self._tokens[principal] = made["token"]
        return self._tokens[principal]

    def workspace(self, principal=None, **settings):
        """The real SDK's WorkspaceClient. `settings` go to its Config."""
        return sdk.workspace(self.url, self.token(principal), **settings)

    def connect_tcp(self):
        address = urllib.parse.urlsplit(self.url)
        return socket.create_connection((address.hostname, address.port))

    def http(self, method, target, body=None, *, principal=None, token=None, headers=()):
        """Sends `target` as it is spelt, and returns a Reply. `token=False` sends no token.

        `target` may be a URL that this daemon gave. A dictionary as `body` is sent as JSON, and an
        iterator in chunks.
        """
        token = self.token(principal) if token is None else token
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **dict(headers)}
        url = self.url
        client = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)
        with contextlib.closing(client):
            client.request(method, target.removeprefix(url),
                           json.dumps(body) if isinstance(body, dict) else body, headers)
            reply = client.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

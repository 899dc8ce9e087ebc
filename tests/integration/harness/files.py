"""The policy and the job that most tests start from, as dictionaries that they may change."""

import os

ORDERS = "/Volumes/main/landing/orders"

# Where a manual clock starts.
START = "2026-01-01T00:00:00Z"
START_MS = 1767225600000

# Uids that need no account. policy() knows the first two.
ALICE, BOB, STRANGER = 61001, 61002, 61003


def policy(**volumes):
    """The schema main.landing, with a volume for each argument: {principal: [privilege]}.

    The principals are `me` (whoever runs the tests), `alice`, `bob`, and `etl`, who has no OS
    user. All may use the schema, and `me` may read and write everywhere. With no argument there
    is one volume, `orders`, that alice reads and writes, and that bob and etl read.
    """
    read, both = ["READ VOLUME"], ["READ VOLUME", "WRITE VOLUME"]
    volumes = volumes or {"orders": {"alice": both, "bob": read, "etl": read}}

    def granting(grants):
        return {"grants": [{"principal": p, "privileges": list(g)} for p, g in grants.items()]}

    return {
        "principals": {
            "me": {"os_users": [os.getuid()]},
            "alice": {"os_users": [ALICE]},
            "bob": {"os_users": [BOB]},
            "etl": {},
        },
        "catalogs": {"main": {
            **granting({"account users": ["USE CATALOG", "USE SCHEMA"], "me": both}),
            "schemas": {"landing": {"volumes": {n: granting(g) for n, g in volumes.items()}}},
        }},
    }


def job(command=("true",), *, url=f"{ORDERS}/", wait=0, cooldown=0, run_as=None, **settings):
    """A job with one task, `main`, that watches `url`. A string as `command` goes to sh."""
    argv = ["sh", "-c", command] if isinstance(command, str) else [str(a) for a in command]
    result = {"tasks": [{"task_key": "main", "command_task": {"command": argv}}]}
    if url:
        result["trigger"] = {"file_arrival": {
            "url": url,
            "wait_after_last_change_seconds": wait,
            "min_time_between_triggers_seconds": cooldown,
        }}
    if run_as:
        result["run_as"] = {"user_name": run_as}
    return {**result, **settings}

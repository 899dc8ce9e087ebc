"""The API on TCP, as Databricks' clients meet it."""

import pytest

from harness import policy, sdk


def test_the_sdk_finds_the_workspace_and_its_user(start):
    daemon = start(policy(), listen=True)
    w = daemon.workspace("alice")
    assert (w.current_user.me().user_name, w.get_workspace_id()) == ("alice", 1)
    assert daemon.http("GET", "/.well-known/databricks-config", token=False).json == {
        "oidc_endpoint": f"{daemon.url}/oidc", "workspace_id": "1"}
    with pytest.raises(sdk.module("errors").Unauthenticated):
        sdk.workspace(daemon.url, "wrong").current_user.me()

"""Where Databricks' paths are on this machine. jobs/python/source-path.c has the same rules."""

import os
from dataclasses import dataclass
from typing import Optional

from .errors import TaskError

VOLUMES = "/Volumes"
NOTEBOOK_ENDINGS = ("", ".py", ".ipynb")


def path_below(path: str, folder: str) -> Optional[str]:
    """What follows `folder` in `path`, from its slash on, or None if `path` is elsewhere."""
    folder = folder.rstrip("/")
    return path[len(folder):] if f"{path}/".startswith(f"{folder}/") else None


def _tidy(path: str) -> str:
    return os.path.normpath("/" + path.lstrip("/"))


def _workspace_name(path: str) -> str:
    """/Workspace/Users/x and /Users/x are the same place."""
    rest = path_below(_tidy(path), "/Workspace")
    return _tidy(path) if rest is None else rest


@dataclass(frozen=True)
class Places:
    mount: str
    workspace: list[tuple[str, str]]  # from a folder of the workspace to a local one

    def volume_file(self, path: str) -> Optional[str]:
        """The local form of a path on the volumes, however it is spelt; None for any other."""
        name = path.removeprefix("dbfs:")
        for root in (VOLUMES, self.mount):
            rest = path_below(_tidy(name), root) if name.startswith("/") else None
            if rest is not None:
                return self.mount + rest
        return None

    def local_file(self, path: str) -> str:
        """The local form of an absolute path or a file: URL."""
        path = _tidy(path.removeprefix("file:")) if path.startswith("file:") else path
        matches = [(len(_workspace_name(remote).rstrip("/")), order, local + rest)
                   for order, (remote, local) in enumerate(self.workspace)
                   if (rest := path_below(_workspace_name(path), _workspace_name(remote)))
                   is not None]
        return self.volume_file(path) or (max(matches)[2] if matches else path)

    def find_notebook(self, path: str, folder: str) -> str:
        """The file of a notebook whose path may be relative to `folder` and have no extension."""
        absolute = path.startswith(("/", "dbfs:", "file:"))
        stem = self.local_file(path) if absolute else os.path.normpath(os.path.join(folder, path))
        for ending in NOTEBOOK_ENDINGS:
            if os.path.isfile(stem + ending):
                return stem + ending
        hint = "; map its folder with --workspace-path REMOTE=LOCAL" if stem == path else ""
        raise TaskError(f"cannot find the notebook {path}: this user sees no {stem}, with or "
                        f"without .py or .ipynb{hint}")

"""A local Spark session that starts when it is first needed, since that takes many seconds."""

import functools
import importlib
import importlib.util
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Callable

from .errors import TaskError
from .places import VOLUMES, mount_point

# Even col("a") fails without a session, so such code cannot wait for its first use of `spark`.
EXPECTS_SESSION = re.compile(
    r"^[ \t]*(?:from|import) pyspark\.sql(?:\.functions\b| import .*\bfunctions\b)"
    r"|\.getActiveSession\(", re.MULTILINE)


class Lazy:
    """Stands for what `make` returns, which is of the class `name` in pyspark's `module`."""

    def __init__(self, make: Callable[[], Any], module: str, name: str) -> None:
        self._make, self._module, self._class_name = make, module, name

    def __getattribute__(self, name: str) -> Any:
        own = super().__getattribute__
        if name == "__class__":  # for isinstance()
            return getattr(sys.modules.get(own("_module")), own("_class_name"), Lazy)
        # Tools that look through all globals ask for such names, and should start nothing.
        if name.startswith("__"):
            return own(name)
        return getattr(own("_make")(), name)


def set_defaults() -> None:
    """Through the environment, so that they hold for a session that the task builds too."""
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # So that Spark takes the dbfs:/Volumes/… that dbutils.fs.ls() gives.
        "spark.hadoop.fs.dbfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        f"spark.hadoop.fs.viewfs.mounttable.default.link.{VOLUMES}": Path(mount_point()).as_uri(),
    }
    options = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    os.environ.setdefault("PYSPARK_SUBMIT_ARGS", shlex.join([*options, "pyspark-shell"]))
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)


def is_installed() -> bool:
    return importlib.util.find_spec("pyspark") is not None


@functools.cache
def session() -> Any:
    if not is_installed():
        raise TaskError(f"`spark` needs pyspark, which {sys.executable} does not have; install it "
                        "there, choose another interpreter with --python, or pass --mock")
    return importlib.import_module("pyspark.sql").SparkSession.builder.getOrCreate()


def prepare_for(source: str) -> None:
    if EXPECTS_SESSION.search(source) and ".builder" not in source and is_installed():
        session()


def udf(*arguments: Any, **options: Any) -> Any:
    session()
    return importlib.import_module("pyspark.sql.functions").udf(*arguments, **options)

"""A local Spark session that starts when it is first needed, since that takes many seconds."""

import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any, Callable

from .errors import TaskError
from .places import VOLUMES, mount_point

SETTINGS = {
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # So that Spark takes the dbfs:/Volumes/… that dbutils.fs.ls() gives, through the link below.
    "spark.hadoop.fs.dbfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
}
VOLUMES_LINK = f"spark.hadoop.fs.viewfs.mounttable.default.link.{VOLUMES}"

FUNCTIONS_IMPORT = re.compile(
    r"^[ \t]*(?:from|import) pyspark\.sql(?:\.functions\b| import .*\bfunctions\b)", re.MULTILINE)


class Lazy:
    """Stands for what `make` returns, and calls it at each use."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        # Tools that look through all globals ask for such names, and should start nothing.
        if name.startswith("__") or name == "_make":
            raise AttributeError(name)
        return getattr(self._make(), name)


def is_installed() -> bool:
    return importlib.util.find_spec("pyspark") is not None


def session() -> Any:
    """The session that is there, whoever started it, or else a new one."""
    if not is_installed():
        raise TaskError(f"`spark` needs pyspark, which {sys.executable} does not have; install it "
                        "there, choose another interpreter with --python, or pass --mock")
    sessions = importlib.import_module("pyspark.sql").SparkSession
    if active := sessions.getActiveSession():
        return active
    builder = sessions.builder.appName(os.environ.get("LANDFALL_TASK", "landfall"))
    for key, value in {**SETTINGS, VOLUMES_LINK: Path(mount_point()).as_uri()}.items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def prepare_for(source: str) -> None:
    """Even col("a") needs a session, so code with Spark's functions cannot wait for `spark`."""
    if FUNCTIONS_IMPORT.search(source) and ".builder" not in source and is_installed():
        session()


def udf(*arguments: Any, **options: Any) -> Any:
    session()
    return importlib.import_module("pyspark.sql.functions").udf(*arguments, **options)

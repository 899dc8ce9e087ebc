"""setuptools, at work on a copy. It writes beside the source, and once installed that is root's."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

from setuptools import build_meta  # type: ignore[import]

build_editable = build_meta.build_editable
build_sdist = build_meta.build_sdist


@contextlib.contextmanager
def _in_a_copy() -> Iterator[None]:
    source = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(shutil.copytree(source, os.path.join(folder, "source")))
        try:
            yield
        finally:
            os.chdir(source)


def build_wheel(wheel_directory: str, *settings: Any, **named_settings: Any) -> Any:
    destination = os.path.abspath(wheel_directory)
    with _in_a_copy():
        return build_meta.build_wheel(destination, *settings, **named_settings)

"""Real programs that write files, and what each should look like to a job."""

import pytest

from . import libraries, programs
from .producer import make_inputs, need_sftp_server
from .trial import Trial

PRODUCERS = {producer.name: producer for producer in programs.TABLE + libraries.TABLE}

__all__ = ["PRODUCERS", "Trial", "cases", "make_inputs", "need_sftp_server"]


def cases(names):
    """Producers as a test's parameters. One that imports a data library spends its time on that."""
    return [pytest.param(name, marks=pytest.mark.foreign)
            if getattr(PRODUCERS[name].script, "libraries", ()) else name for name in names]

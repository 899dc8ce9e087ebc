"""Real programs that write files, and what each should look like to a job."""

from . import libraries, programs
from .producer import make_inputs, need_sftp_server
from .trial import Trial

PRODUCERS = {producer.name: producer for producer in programs.TABLE + libraries.TABLE}

__all__ = ["PRODUCERS", "Trial", "make_inputs", "need_sftp_server"]

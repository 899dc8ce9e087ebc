"""The Files API over loopback, with curl as the client."""

import contextlib
import json
import os

from ..filesystems import LANDFALL
from ..lab import Failure
from ..landfall import VOLUME, Landfall
from ..rows import Row, Suite, Target

CP = "cp"
MIB = 1 << 20


def fill(path, mebibytes):
    block = os.urandom(MIB)
    with open(path, "wb") as file:
        for _ in range(mebibytes):
            file.write(block)
        os.fsync(file.fileno())


def source(lab):
    return lab.fixture(make_source) / "file"


def make_source(lab, folder):
    fill(folder / "file", lab.scaled(1024))


@contextlib.contextmanager
def serving(lab):
    """The daemon, and the start of a curl command for one file in it."""
    landfall = Landfall(lab)
    landfall.options = ["--listen", "127.0.0.1:0"]
    with landfall.running():
        token = json.loads(landfall.cli("token", "producer", "--json"))["token"]
        url = f"{landfall.request('GET', 'status')['api_url']}/api/2.0/fs/files{VOLUME}/file"
        yield landfall, ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*",
                         "--oauth2-bearer", token, url]


def timed_copy(lab, original, copy, *argv):
    seconds = lab.time(*argv)
    if copy.stat().st_size != original.stat().st_size:
        raise Failure(f"{copy} has the wrong size")
    copy.unlink()
    return seconds


def copy_natively(lab):
    copy = lab.folder() / "file"
    return timed_copy(lab, source(lab), copy, "cp", source(lab), copy)


def upload(lab, subject):
    if subject == CP:
        return copy_natively(lab)
    with serving(lab) as (landfall, curl):
        return timed_copy(lab, source(lab), landfall.volume / "file", *curl, "-T", source(lab))


def download(lab, subject):
    if subject == CP:
        return copy_natively(lab)
    copy = lab.folder() / "file"
    with serving(lab) as (landfall, curl):
        os.link(source(lab), landfall.store / "file")
        return timed_copy(lab, source(lab), copy, *curl, "-o", copy)


SUITE = Suite("The Files API", [
    Row("upload", "Upload 1 GiB", [CP, LANDFALL], upload, [Target(LANDFALL, 1.5, CP)]),
    Row("download", "Download 1 GiB", [CP, LANDFALL], download, [Target(LANDFALL, 1.5, CP)]),
])

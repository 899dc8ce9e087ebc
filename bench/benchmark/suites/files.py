"""The mount beside ext4 and the FUSE filesystems that govern nothing."""

import subprocess

from ..filesystems import BINDFS, LANDFALL, MERGERFS, NATIVE, NO_PASSTHROUGH, RCLONE, mounted
from ..rows import Row, Suite, Target

MEBIBYTES = 1024
RANDOM_READS = 200_000
RANDOM_SECONDS = 1
FILES = 20_000
SUBJECTS = [NATIVE, LANDFALL, MERGERFS, BINDFS, RCLONE]


def large_file(lab, folder):
    lab.loop("write", folder / "large", lab.scaled(MEBIBYTES))


def small_files(lab, folder):
    lab.loop("create", folder, lab.scaled(FILES))


def touch_memory(lab):
    """A virtual machine writes several times slower to memory that it has not used lately."""
    folder = lab.folder()
    large_file(lab, folder)
    (folder / "large").unlink()


def cached(lab, make):
    """The fixture, which memory pressure may have pushed out of the kernel's caches."""
    folder = lab.fixture(make)
    if make is large_file:
        lab.loop("read", folder / "large", lab.scaled(MEBIBYTES))
    else:
        lab.loop("stat", folder, lab.scaled(FILES))
    return folder


def read(lab, subject):
    with mounted(lab, subject, cached(lab, large_file)) as mount:
        touch_memory(lab)
        step = lab.loop("read", mount.path / "old/large", lab.scaled(MEBIBYTES), mount.patience)
    return step * MEBIBYTES


def read_at_random(lab, subject):
    with mounted(lab, subject, cached(lab, large_file)) as mount:
        touch_memory(lab)
        return lab.loop("random", mount.path / "old/large", lab.scaled(RANDOM_READS),
                        RANDOM_SECONDS)


def write(lab, subject):
    with mounted(lab, subject) as mount:
        touch_memory(lab)
        step = lab.loop("write", mount.path / "large", lab.scaled(MEBIBYTES), mount.patience)
        (mount.path / "large").unlink()
    return step * MEBIBYTES


def create(lab, subject):
    count = lab.scaled(FILES)
    with mounted(lab, subject) as mount:
        if mount.landfall:
            return mount.landfall.time_arrivals(mount.path, count)
        return lab.loop("create", mount.path, count, mount.patience)


def list_from_inside(lab, subject):
    with mounted(lab, subject, cached(lab, small_files)) as mount:
        took = lab.time("ls", "-l", cwd=mount.path / "old", stdout=subprocess.DEVNULL)
    return took / lab.scaled(FILES)


def list_by_path(lab, subject):
    with mounted(lab, subject, cached(lab, small_files)) as mount:
        took = lab.time("ls", "-l", mount.path / "old", stdout=subprocess.DEVNULL)
    return took / lab.scaled(FILES)


def first_stat(lab, subject):
    with mounted(lab, subject, cached(lab, small_files)) as mount:
        return lab.loop("stat", mount.path / "old", lab.scaled(FILES), mount.patience)


READERS = [NATIVE, LANDFALL, NO_PASSTHROUGH, MERGERFS, BINDFS, RCLONE]
READ_TARGETS = [Target(LANDFALL, 1.15, NATIVE), Target(NO_PASSTHROUGH, 1, MERGERFS)]
LIST_TARGETS = [Target(LANDFALL, 2.5, NATIVE)]

SUITE = Suite("Files", [
    Row("read", "Sequential read, 1 GiB", READERS, read, READ_TARGETS),
    Row("random", "Random 4 KiB read", READERS, read_at_random, READ_TARGETS),
    Row("write", "Sequential write, 1 GiB", SUBJECTS, write, [Target(LANDFALL, 1, MERGERFS)]),
    Row("create", "Create, write 4 KiB, close", SUBJECTS, create,
        [Target(LANDFALL, 1.25, MERGERFS)]),
    Row("list", "`ls -l` in the folder, a file", SUBJECTS, list_from_inside, LIST_TARGETS),
    Row("list-path", "`ls -l PATH`, a file", SUBJECTS, list_by_path, LIST_TARGETS),
    Row("stat", "First `stat`", SUBJECTS, first_stat, [Target(LANDFALL, 1.5, MERGERFS)]),
])

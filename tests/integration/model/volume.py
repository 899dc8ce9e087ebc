"""What a volume should do, with no kernel, cache or thread in the way.

Each public method of Volume is one operation of one process. It returns the result or raises
Refused, and adds to `events`. No process is another's descendant, so a stage shows to one alone.
"""

import dataclasses
from collections import namedtuple
from errno import EACCES, EBUSY, EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY, EPERM
from os import O_ACCMODE, O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY
from posixpath import basename, dirname

Process = namedtuple("Process", "name uid principal may_read may_write")
Event = namedtuple("Event", "type path via size principal temporary")

# The event that a name will have when the last writer of its file has gone.
Owed = namedtuple("Owed", "type principal")

FOLDER = "folder"


class Refused(Exception):
    """Its arguments are the errnos that apply. As in POSIX, any one of them will do."""


def refuse(*reasons):
    """Each reason is a condition and its errno."""
    if errnos := [number for condition, number in reasons if condition]:
        raise Refused(*errnos)


def is_temporary(path):
    return path.endswith(".tmp") or any(part.startswith(".") for part in path.split("/"))


def is_below(path, folder):
    return path.startswith(f"{folder}/")


class File:
    def __init__(self):
        self.data = bytearray()


@dataclasses.dataclass
class Descriptor:
    file: File
    flags: int
    made_it: bool = False  # so that the file's event waits for it, even if it cannot write

    @property
    def reads(self):
        return self.flags & O_ACCMODE != O_WRONLY

    @property
    def writes(self):
        return self.flags & O_ACCMODE != O_RDONLY


class Volume:
    def __init__(self):
        self.published = {"": FOLDER}  # path: File or FOLDER
        self.stages = {}  # (process, path): File
        self.owed = {}  # path: Owed
        self.descriptors = {}  # (process, number): Descriptor
        self.events = []

    # Looking around.

    def seen(self, who, path):
        return self.stages.get((who, path)) or self.published.get(path)

    def _walk(self, who, *paths, writing):
        """The reasons why these paths cannot be reached."""
        refuse((not who.may_read, EACCES))
        reasons = [(writing and not who.may_write, EACCES)]
        for path in paths:
            while path := dirname(path):
                found = self.seen(who, path)
                reasons += [(not found, ENOENT), (isinstance(found, File), ENOTDIR)]
        return reasons

    def _find(self, who, path, *reasons, writing=False):
        found = self.seen(who, path)
        refuse(*self._walk(who, path, writing=writing), (not found, ENOENT), *reasons)
        return found

    def _is_staged(self, path):
        return any(staged == path for _, staged in self.stages)

    def _is_taken(self, path):
        return path in self.published or self._is_staged(path)

    def _has_entries(self, folder):
        paths = [*self.published, *(path for _, path in self.stages)]
        return any(is_below(path, folder) for path in paths)

    def _names(self, file):
        return [path for path, found in self.published.items() if found is file]

    def _has_writer(self, file):
        return any(d.file is file and (d.writes or d.made_it) for d in self.descriptors.values())

    def _has_arrived(self, path):
        owed = self.owed.get(path)
        return isinstance(self.published.get(path), File) and not (owed and owed.type == "created")

    # Events.

    def _announce(self, type, path, via, file, principal):
        self.events.append(Event(type, path, via, len(file.data), principal, is_temporary(path)))

    def _place(self, who, path, file, via):
        type = "modified" if self._has_arrived(path) else "created"
        self.published[path] = file
        self.owed.pop(path, None)
        if self._has_writer(file):
            self.owed[path] = Owed(type, who.principal)
        else:
            self._announce(type, path, via, file, who.principal)

    def _remove(self, who, path, via):
        if self._has_arrived(path):
            self._announce("deleted", path, via, self.published[path], who.principal)
        self.published.pop(path, None)
        self.owed.pop(path, None)

    def _note_change(self, who, file):
        for path in self._names(file):
            self.owed.setdefault(path, Owed("modified", who.principal))

    def _resize(self, who, file, size):
        if size != len(file.data):
            file.data[:] = file.data[:size].ljust(size, b"\0")
            self._note_change(who, file)

    def _finish(self, who, file, killed=False):
        """What happens once a file has no writer."""
        if self._has_writer(file):
            return
        for path in self._names(file):
            if owed := self.owed.pop(path, None):
                self._announce(owed.type, path, "close", file, owed.principal)

        paths = [path for (_, path), stage in self.stages.items() if stage is file]
        for path in paths:
            del self.stages[who, path]
            if not killed:
                self._place(who, path, file, "close")
        if killed and paths:
            self._announce("discarded", paths[0], "close", file, who.principal)

    # Operations on descriptors.

    def open(self, who, number, path, flags):
        found = self.seen(who, path)
        creates = not found and bool(flags & O_CREAT)
        descriptor = Descriptor(found, flags, creates)
        in_place = creates and (
            is_temporary(path) or flags & O_APPEND or not descriptor.writes
            or flags & (O_ACCMODE | O_TRUNC | O_EXCL) == O_RDWR)
        refuse(*self._walk(who, path, writing=descriptor.writes or creates),
               (not found and not creates, ENOENT),
               (flags & O_EXCL and self._is_taken(path), EEXIST),
               (found is FOLDER, EISDIR),
               (in_place and not flags & O_EXCL and self._is_staged(path), EBUSY))

        is_scratch = (who, path) in self.stages or (
            is_temporary(path) and len(self._names(found)) == 1)
        self.descriptors[who, number] = descriptor
        if in_place:
            descriptor.file = File()
            self._place(who, path, descriptor.file, "close")
        elif creates or (flags & O_TRUNC and not is_scratch):
            descriptor.file = self.stages[who, path] = File()
        elif flags & O_TRUNC:
            self._resize(who, found, 0)

    def write(self, who, number, data, offset):
        descriptor = self.descriptors[who, number]
        file = descriptor.file
        if descriptor.flags & O_APPEND:
            offset = len(file.data)
        self._resize(who, file, max(len(file.data), offset))
        file.data[offset:offset + len(data)] = data
        self._note_change(who, file)
        return len(data)

    def ftruncate(self, who, number, size):
        self._resize(who, self.descriptors[who, number].file, size)

    def fsync(self, who, number):
        """Shows in nothing: above all, it publishes nothing."""

    def pread(self, who, number):
        return bytes(self.descriptors[who, number].file.data)

    def fstat(self, who, number):
        return len(self.descriptors[who, number].file.data)

    def close(self, who, number, killed=False):
        self._finish(who, self.descriptors.pop((who, number)).file, killed)

    def exit(self, who, killed=False):
        for number in [number for owner, number in self.descriptors if owner == who]:
            self.close(who, number, killed)

    def kill(self, who):
        self.exit(who, killed=True)

    # Operations on paths.

    def read(self, who, path):
        return bytes(self._find(who, path, (self.seen(who, path) is FOLDER, EISDIR)).data)

    def stat(self, who, path):
        found = self._find(who, path)
        return FOLDER if found is FOLDER else len(found.data)

    def list(self, who, path):
        self._find(who, path, (isinstance(self.seen(who, path), File), ENOTDIR))
        return sorted(basename(p) for p in self.published if p and dirname(p) == path)

    def truncate(self, who, path, size):
        file = self._find(who, path, (self.seen(who, path) is FOLDER, EISDIR), writing=True)
        self._resize(who, file, size)
        self._finish(who, file)

    def mkdir(self, who, path):
        refuse(*self._walk(who, path, writing=True), (self._is_taken(path), EEXIST))
        self.published[path] = FOLDER

    def rmdir(self, who, path):
        self._find(who, path, (isinstance(self.seen(who, path), File), ENOTDIR),
                   (self._has_entries(path), ENOTEMPTY), writing=True)
        del self.published[path]

    def unlink(self, who, path):
        self._find(who, path, (self.seen(who, path) is FOLDER, EISDIR), writing=True)
        self._remove(who, path, "unlink")
        self.stages.pop((who, path), None)

    def link(self, who, old, new):
        file = self._find(who, old, *self._walk(who, new, writing=True),
                          (self.seen(who, old) is FOLDER, EPERM), (self._is_taken(new), EEXIST))
        if (who, old) in self.stages:
            self.stages[who, new] = file
        else:
            self._place(who, new, file, "link")

    def rename(self, who, old, new):
        source, target = self.seen(who, old), self.seen(who, new)
        self._find(who, old, *self._walk(who, new, writing=False),
                   (is_below(new, old), EINVAL), (is_below(old, new), ENOTEMPTY))
        # The kernel answers for two names of one file without asking anybody.
        if old == new or (source is target and source is not FOLDER):
            return
        refuse((not who.may_write, EACCES),
               (source is not FOLDER and target is FOLDER, EISDIR),
               (source is FOLDER and target is not FOLDER and self._is_taken(new), ENOTDIR),
               (self._has_entries(new), ENOTEMPTY))

        if source is FOLDER:
            self._rename_folder(who, old, new)
            return
        self._remove(who, old, "rename")
        self.stages.pop((who, new), None)
        if self.stages.pop((who, old), None):
            self.stages[who, new] = source
        else:
            self._place(who, new, source, "rename")

    def _rename_folder(self, who, old, new):
        def moved(path):
            return new + path[len(old):] if path == old or is_below(path, old) else path

        self.stages = {(owner, moved(path)): file for (owner, path), file in self.stages.items()}
        for path, found in sorted(self.published.items()):
            if moved(path) == path:
                continue
            self._remove(who, path, "rename")
            if found is FOLDER:
                self.published[moved(path)] = FOLDER
            else:
                self._place(who, moved(path), found, "rename")
